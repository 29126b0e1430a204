"""Renders a gang as Kubernetes objects."""

import base64
import math
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from polyaxon.backends import command, library
from polyaxon.backends.base import Gang
from polyaxon.backends.kubernetes import naming
from polyaxon.backends.kubernetes.config import ClusterConfig
from polyaxon.backends.kubernetes.naming import Object
from polyaxon.backends.kubernetes.render import (
    entrypoints,
    gpus,
    helper,
    hiding,
    init,
    masked,
    metric_folder,
    objects,
    placement,
    queues,
    scheduling,
    templates,
    tpus,
    volumes,
)
from polyaxon.backends.kubernetes.render.security import Policy, Security
from polyaxon.backends.kubernetes.render.volumes import CODE_ARCHIVE, SCRIPTS, Mount
from polyaxon.spawners.plan import Address, Launch, LaunchTarget, Replica, link_commands
from polyaxon.spec.pod_template import PodTemplate

PORT = 2222
CLUSTER_DOMAIN = "cluster.local"
NODE_LOSS_TAINTS = ("node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready")


class Manifests:
    def __init__(self, gang: Gang, config: ClusterConfig, policy: Policy | None = None) -> None:
        self.gang, self.config, self._helper = gang, config, helper.Helper(gang, config)
        self.policy = policy or Policy()
        self._name = naming.gang_name(config.installation, gang.attempt)
        self._scripts_name = naming.scripts_name(self._name)
        self._labels = naming.labels(config.installation, gang.attempt)
        self._own_objects = objects.OwnObjects(gang.plan.spec, self._name)

    def under(self, policy: Policy) -> "Manifests":
        return Manifests(self.gang, self.config, policy)

    def security(self, role: str) -> Security:
        spec = self.gang.plan.spec
        return Security(spec.environment.security_context, spec.role(role).template, self.policy)

    @property
    def other_users(self) -> set[int | None]:
        """The commands' users, but for root and the images' own. None stands for one that the cluster assigns."""
        found = (self.security(role.name) for role in self.gang.plan.spec.roles)
        return {security.user for security in found if security.needs_home}

    def shared(self) -> list[Object]:
        """Returns the objects that must exist before the pods."""
        secrets = {name: value.encode() for name, value in {**self.gang.secret_env, **self.gang.secrets}.items()}
        if self.gang.code and self._helper.has_inline_code:
            with self.gang.code.open() as archive:
                secrets[CODE_ARCHIVE] = archive.read()
        return self._shared(secrets)

    def without_secrets(self, only: list[Replica] | None = None) -> list[Object]:
        """Returns every object, with the Secret left empty."""
        return [*self._shared({}), *map(self.pod, only or self.gang.plan.replicas)]

    def pod(self, replica: Replica) -> Object:
        metadata, pod_spec = self._metadata(replica), self._pod_spec(replica)
        if template := self._template(replica):
            has_sidecars = len(template.pod["containers"]) > 1
            runtime = self.gang.plan.launch(replica, self._job_context.target).env if has_sidecars else {}
            variables = self._listed(runtime | self.gang.plan.spec.environment.env)
            merger = templates.Merger(template, variables, self._keeps_entrypoint(replica))
            pod_spec = self._own_objects.with_config_maps(_without_empty(merger.pod_spec(pod_spec)))
            pod_spec = placement.confined(pod_spec, self._given_labels, self._labels)
            pod_spec = self._own_objects.with_resolver(pod_spec, metadata["name"], self.config, self._scripts)
        role = self.gang.plan.spec.role(replica.role)
        pod_spec = init.PodInit(self.gang, role, self.config, self._job_context).applied(pod_spec)
        if template and self._helper.tracks and self._keeps_entrypoint(replica):
            pod_spec = entrypoints.with_hooks(pod_spec, template.container)
        if self._helper.tracks:
            pod_spec = metric_folder.shared(pod_spec, self.gang.plan, replica)
            pod_spec = masked.with_secrets_listed(pod_spec, template.container if template else naming.MAIN)
        pod_spec = self.security(replica.role).applied(pod_spec, naming.our_containers(bool(template)))
        pod_spec = hiding.with_covers(objects.with_low_ports(pod_spec), self.gang.attachments.hidden)
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec}
        return self._tpu_slice.joined_by(replica, gpus.completed(pod))

    def _metadata(self, replica: Replica) -> Object:
        template, restart = self._template(replica), self.gang.restarts.get(replica.name)
        annotations = scheduling.annotations(self.gang.plan.spec, replica.settings)
        annotations = {**annotations, **self.gang.plan.identity(replica).annotations}
        metadata = {
            "name": naming.pod_name(self.config.installation, self.gang.attempt, self.gang.incarnation(replica.name)),
            "namespace": self.config.namespace,
            "labels": self.gang.plan.labels(replica)
            | queues.labels(self.gang, self._name)
            | self._labels
            | self._own_objects.labels
            | {naming.PROJECT: str(self.gang.project), naming.JOB: replica.name}
            | ({naming.RESTART: str(restart)} if restart else {})
            | ({naming.CONTAINER: template.container} if template else {})
            | ({naming.ALL_CONTAINERS: "true"} if template and template.awaited_containers else {})
            | ({naming.TUNNEL: "true"} if self._helper.has_tunnel else {})
            | ({naming.GRACE_PERIOD: str(self._grace_period(replica))} if self._helper.is_awaited else {}),
            "annotations": queues.annotations(self.gang, self._name, annotations),
        }
        return _without_empty(metadata)

    def _pod_spec(self, replica: Replica) -> Object:
        settings, spec = replica.settings, self.gang.plan.spec
        launch = command.prepare(self.gang, replica, self._job_context)
        links_itself = spec.kind.traits.is_service and not spec.kind.traits.serves_own_program
        if not (self.gang.code or links_itself):  # the helper cannot reach the image's folder
            launch = replace(launch, command="\n".join([*link_commands(self._helper.links), launch.command]))
        security = self.security(replica.role)
        launch = replace(launch, command=security.prelude + launch.command)
        folders = [volumes.scratch(f"folder-{n}", path) for n, path in enumerate(launch.folders)]
        mounts = [*self._main_mounts, volumes.shared_memory(settings.resources), *folders, *security.mounts]
        # Only launch.sh can hold a container to its own grace period. Any other could ignore SIGTERM for all that time.
        template = self._template(replica)
        has_others = self._keeps_entrypoint(replica) or (template is not None and len(template.containers) > 1)
        has_time_to_save = self._helper.is_awaited and not has_others
        own_domain = f"{self._name}.{self.config.namespace}.svc.{CLUSTER_DOMAIN}"
        pod_spec = {
            "restartPolicy": "Never",
            "hostname": self._hostname(replica),
            "subdomain": self._name,
            "dnsConfig": {"searches": [own_domain]} if template else None,
            "terminationGracePeriodSeconds": self._grace_period(replica) + helper.TIME_TO_SAVE * has_time_to_save,
            "enableServiceLinks": False,
            "serviceAccountName": spec.environment.service_account,
            "automountServiceAccountToken": bool(spec.environment.service_account),
            "imagePullSecrets": self._pull_secrets,
            "nodeSelector": settings.node_selector,
            "runtimeClassName": settings.runtime_class_name,
            "schedulerName": spec.scheduling.scheduler_name,
            "priorityClassName": spec.scheduling.priority_class_name,
            "affinity": scheduling.affinity_preferring(settings, self.gang.admission.nodes.get(replica.name)),
            # Ours come first, since the first that matches a taint counts.
            "tolerations": [*self._node_loss_tolerations, *settings.tolerations],
            "containers": [
                self._main_container(replica, launch, mounts),
                *[self._helper_container(replica)] * self._helper.is_needed,
            ],
            "volumes": volumes.in_pod(mounts + self._helper_mounts),
        }
        return _without_empty(pod_spec)

    def _shared(self, secrets: dict[str, bytes]) -> list[Object]:
        scripts = {_key(name): path.read_text() for name, path in (library.agent_files() | self._library_files).items()}
        encoded = {name: base64.b64encode(value).decode() for name, value in secrets.items()}
        service = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": self._labels}
        return [
            self._object("Service", spec=service),
            self._object("ConfigMap", self._scripts_name, immutable=True, data=scripts),
            self._object("Secret", immutable=True, data=encoded),
            *self._own_objects.rendered(self.config.namespace, self._labels),
            *[self._network_policy] * self.config.network_policies,
        ]

    @property
    def _network_policy(self) -> Object:
        project = {naming.INSTALLATION: self.config.installation, naming.PROJECT: str(self.gang.project)}
        rules = {
            "podSelector": {"matchLabels": self._labels},
            "policyTypes": ["Ingress"],
            "ingress": [{"from": [{"podSelector": {"matchLabels": project}}]}],
        }
        if self.gang.plan.spec.kind.traits.serves_own_program:  # the proxy comes through kubelet, and needs no rule
            rules["ingress"] = []
        return self._object("NetworkPolicy", spec=rules) | {"apiVersion": "networking.k8s.io/v1"}

    def _main_container(self, replica: Replica, launch: Launch, mounts: list[Mount]) -> Object:
        gang, image = self.gang, self.gang.plan.spec.role(replica.role).image
        env = gpus.with_variables(launch.env, replica.settings)
        env["POLYAXON_GRACE_PERIOD"] = str(self._grace_period(replica))
        if self._helper.is_needed:
            env["POLYAXON_HELPER_FOLDER"] = volumes.HELPER_FOLDER
        context = gang.plan.spec.context
        starts_in_code = not context or context.starts_in_code or gang.plan.spec.folder
        container = {
            "name": naming.MAIN,
            "image": image or gang.container.image or gang.plan.spec.build.image or self.config.default_image,
            "imagePullPolicy": self.config.image_pull_policy,
            "command": ["/bin/sh", f"{SCRIPTS}/launch.sh", _as_written(launch.command)],
            "workingDir": volumes.CODE if gang.code and starts_in_code else None,
            "env": self._variables(env) + self._for_an_entrypoint(replica, launch),
            "envFrom": [{"configMapRef": {"name": found.object}} for found in gang.attachments.config_maps]
            + [{"secretRef": {"name": found.object}} for found in gang.attachments.secrets],
            "resources": scheduling.resources(replica.settings),
            "securityContext": dict(gang.container.security_context),
            "volumeMounts": [mount.in_container for mount in mounts],
        }
        return _without_empty(container)

    def _helper_container(self, replica: Replica) -> Object:
        api_url, hosts = self._helper.api_url, (self._host(replica), self._host(self.gang.plan.replicas[0]))
        words = self._helper.command(replica, *hosts, as_sidecar=self._keeps_entrypoint(replica))
        container = {
            "name": naming.HELPER,
            "image": self.config.helper_image,
            "imagePullPolicy": self.config.image_pull_policy,
            "command": list(map(_as_written, words)),
            "workingDir": "/polyaxon",
            "env": self._variables({"POLYAXON_JOB_API_URL": api_url} if api_url else {}),
            "resources": helper.RESOURCES,
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": [mount.in_container for mount in self._helper_mounts],
        }
        return _without_empty(container)

    @cached_property
    def _given_labels(self) -> placement.Labels:
        return placement.given_labels(self.gang.plan)

    @cached_property
    def _tpu_slice(self) -> tpus.Slice:
        return tpus.slice_of(self.gang.plan, self._name, self._host)

    @cached_property
    def _main_mounts(self) -> list[Mount]:
        shared = self._helper.shared_mounts(as_helper=False)
        items = [{"key": _key(name), "path": name} for name in self._library_files]
        tracking = [Mount("library", {"configMap": {"name": self._scripts_name, "items": items}}, volumes.LIBRARY)]
        ours = [self._scripts, *(tracking if items else []), *volumes.of_the_platform(self.gang), *shared]
        return [*ours, *volumes.from_the_catalogue(self.gang)]

    @cached_property
    def _library_files(self) -> dict[str, Path]:
        return library.files() if self._helper.may_track else {}

    @cached_property
    def _helper_mounts(self) -> list[Mount]:
        archive = {"secretName": self._name, "items": [{"key": CODE_ARCHIVE, "path": CODE_ARCHIVE}]}
        snapshot = [Mount("snapshot", {"secret": archive}, volumes.SNAPSHOT)] * self._helper.has_inline_code
        return [self._scripts, *self._helper.shared_mounts(as_helper=True), *snapshot]

    @property
    def _scripts(self) -> Mount:
        items = [{"key": _key(name), "path": name} for name in library.agent_files()]
        return Mount(
            "scripts", {"configMap": {"name": self._scripts_name, "defaultMode": 0o555, "items": items}}, SCRIPTS
        )

    def _variables(self, env: dict[str, str]) -> list[Object]:
        return self._listed(env) + [self._secret_variable(name) for name in self.gang.secrets]

    def _listed(self, env: dict[str, str]) -> list[Object]:
        """Lists variables for a container. Those that look secret refer to the Secret, so that no export has them."""
        return [
            self._secret_variable(name) if name in self.gang.secret_env else {"name": name, "value": _as_written(value)}
            for name, value in env.items()
        ]

    def _for_an_entrypoint(self, replica: Replica, launch: Launch) -> list[Object]:
        """Lists the default variables, which a script of ours sets in other containers.

        None is set where the template takes variables from a whole object, whose names we do not know.
        """
        template, api_url = self._template(replica), self._helper.api_url
        if not (template and self._keeps_entrypoint(replica)) or "envFrom" in template.main:
            return []
        own = {v["name"]: None if "valueFrom" in v else v.get("value", "") for v in template.main.get("env", [])}
        own |= {name: _as_written(value) for name, value in self.gang.plan.spec.environment.env.items()}
        for_the_user = self.security(replica.role).for_an_entrypoint
        variables = {name: value for name, value in for_the_user.items() if name not in own}
        threads = command.threads_for(replica, launch, " ".join(template.arguments))
        if threads and "OMP_NUM_THREADS" not in own:
            variables |= {name: str(threads) for name in command.THREAD_COUNTS if name not in own}
        exceptions = [own.get(name, "") for name in command.PROXY_EXCEPTIONS]
        if api_url and None not in exceptions:  # MLflow's client must not send the token through a proxy
            hosts = ",".join(dict.fromkeys(filter(None, [*exceptions, command.host_of(api_url)])))
            variables |= dict.fromkeys(command.PROXY_EXCEPTIONS, "*" if "*" in exceptions else hosts)
            if "MLFLOW_TRACKING_URI" not in own:
                variables |= command.for_mlflow(replica, api_url, "$({})")
        return [{"name": name, "value": value} for name, value in variables.items()]

    def _secret_variable(self, name: str) -> Object:
        return {"name": name, "valueFrom": {"secretKeyRef": {"name": self._name, "key": name, "optional": True}}}

    def _object(self, kind: str, name: str = "", **content: object) -> Object:
        metadata = {"name": name or self._name, "namespace": self.config.namespace, "labels": self._labels}
        return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **content}

    def _host(self, replica: Replica) -> str:
        return f"{self._hostname(replica)}.{self._name}"

    def _hostname(self, replica: Replica) -> str:
        usual = naming.pod_name(self.config.installation, self.gang.attempt, replica.name)
        return self.gang.plan.hostname(replica) or usual

    def _template(self, replica: Replica) -> PodTemplate | None:
        return self.gang.plan.spec.role(replica.role).template

    def _keeps_entrypoint(self, replica: Replica) -> bool:
        return replica.role in self._roles_with_entrypoint

    def _grace_period(self, replica: Replica) -> int:
        usual, template = math.ceil(self.gang.plan.spec.termination.grace_period), self._template(replica)
        return int(template.pod.get("terminationGracePeriodSeconds", usual)) if template else usual

    @cached_property
    def _roles_with_entrypoint(self) -> set[str]:
        return {role.name for role in self.gang.plan.spec.roles if command.keeps_entrypoint(self.gang.plan, role)}

    @cached_property
    def _job_context(self) -> command.JobContext:
        plan = self.gang.plan
        ports = {role.name: role.port or PORT for role in plan.spec.roles}
        cluster = plan.by_role(Address(self._host(replica), ports[replica.role]) for replica in plan.replicas)
        code = volumes.CODE if self.gang.code else None
        target = LaunchTarget(cluster, volumes.OUTPUTS, SCRIPTS, code_path=code, links=self._helper.links)
        return command.JobContext(
            target,
            lambda volume: volume.path_in_pod,
            volumes.upstream_path,
            self._helper.api_url,
            volumes.LIBRARY if self._helper.may_track else None,
            lambda _: volumes.SPOOL if self._helper.tracks else None,
        )

    @property
    def _pull_secrets(self) -> list[Object]:
        attached = self.gang.attachments
        names = [found.object for found in attached.pull_secrets] + [attached.registry and attached.registry.secret]
        return [{"name": name} for name in dict.fromkeys(names) if name]

    @property
    def _node_loss_tolerations(self) -> list[Object]:
        """Tolerations after which Kubernetes evicts the pod from a lost node, so that we need not watch nodes."""
        seconds = self.config.node_loss_timeout
        return [
            {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}
            for key in NODE_LOSS_TAINTS
        ]


def _key(path: str) -> str:
    """Returns a file's key in a ConfigMap, which may have no slash."""
    return path.replace("/", ".")


def _as_written(text: str) -> str:
    """Escapes text, since Kubernetes rewrites `$$` and `$(NAME)` in commands and variables."""
    return text.replace("$", "$$")


def _without_empty(fields: Object) -> Object:
    return {name: value for name, value in fields.items() if value not in (None, {}, [])}
