"""The backend that runs each replica as a pod."""

import asyncio
import contextlib
import json
import math
import socket
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property

from polyaxon.admission.placement import Demand
from polyaxon.agent.helper import METRICS_WAIT
from polyaxon.backends.base import (
    Attempt,
    ClusterSnapshot,
    Gang,
    Listener,
    Rejected,
    Review,
    Sample,
    Unavailable,
    UpstreamRun,
)
from polyaxon.backends.kubernetes import naming, starting
from polyaxon.backends.kubernetes.client.api import Api
from polyaxon.backends.kubernetes.client.forwarding import forward
from polyaxon.backends.kubernetes.client.parallel import in_parallel
from polyaxon.backends.kubernetes.client.streams import Streams
from polyaxon.backends.kubernetes.config import ClusterConfig
from polyaxon.backends.kubernetes.logs.secret_values import HiddenValues, none_hidden
from polyaxon.backends.kubernetes.naming import Object
from polyaxon.backends.kubernetes.observe import capacity, disk_limits, pods
from polyaxon.backends.kubernetes.observe.gates import Gates
from polyaxon.backends.kubernetes.observe.reports import is_steady, report_on
from polyaxon.backends.kubernetes.observe.watcher import Watcher
from polyaxon.backends.kubernetes.pod_security import PodSecurity
from polyaxon.backends.kubernetes.quotas.accounting import Accounting
from polyaxon.backends.kubernetes.quotas.rules import read_rules
from polyaxon.backends.kubernetes.render import init, templates, volumes
from polyaxon.backends.kubernetes.render.gpus import VISIBLE_GPUS
from polyaxon.backends.kubernetes.render.helper import Helper
from polyaxon.backends.kubernetes.render.manifests import PORT, Manifests
from polyaxon.backends.kubernetes.schedulers.review import review_schedulers
from polyaxon.backends.kubernetes.teardown import Teardown
from polyaxon.backends.kubernetes.tunnels import Tunnels
from polyaxon.lifecycle.state import JobReport
from polyaxon.lifecycle.statuses import Reason
from polyaxon.spawners.plan import Plan
from polyaxon.spec.service import Service
from polyaxon.storage.layout import Storage

ON_A_NODE = {"fieldSelector": "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"}
SLOW_SAVING = timedelta(seconds=3)


@dataclass(frozen=True)
class KubernetesBackend:
    api: Api
    config: ClusterConfig
    storage: Storage
    hidden_values: HiddenValues = none_hidden
    _streams_by_loop: dict[asyncio.AbstractEventLoop, Streams] = field(default_factory=dict)
    _reachable_nodes: dict[str, str] = field(default_factory=dict)
    """The node of each started pod, unless it is silent. The watch fills this, so that sampling lists no pods."""

    @property
    def location(self) -> str:
        return f"the namespace {self.config.namespace} of {self.api.configuration.host}"

    @cached_property
    def _pod_security(self) -> PodSecurity:
        return PodSecurity(self.api)

    def export(self, gang: Gang, config: ClusterConfig) -> list[Object]:
        """Returns a gang's objects as they would be made in this namespace, with the Secret left empty."""
        plain, accounting = Manifests(gang, config), Accounting(read_rules(self.api), config)
        fitting, items = accounting.fitting(gang.plan), plain.under(self._pod_security.policy(plain)).without_secrets()
        return [fitting.pod(item) if item["kind"] == "Pod" and accounting.rules else item for item in items]

    def review(self, gang: Gang) -> Review:
        spec, attached, review = gang.plan.spec, gang.attachments, Review(volumes.refusals(gang) + init.refusals(gang))
        review.refusals.extend(
            f"{found.name} is a file for local jobs; the catalogue names no object in the cluster for it"
            for found in (*attached.variables, *attached.pull_secrets)
            if not found.object
        )
        for role in spec.roles:
            if role.template:
                review.refusals.extend(templates.refusals(role.name, role.template, has_code=bool(gang.code)))
        helper = Helper(gang, self.config)
        if helper.needs_the_server and not helper.api_url:
            review.refusals.append(
                f"pods must reach the server {helper.needs_the_server}: set POLYAXON_JOB_API_URL there"
            )
        elif helper.may_track and not helper.tracks:
            review.notes.append("pods cannot reach the server, so nothing is tracked: set POLYAXON_JOB_API_URL there")
        containers = (container for role in spec.roles if role.template for container in role.template.containers)
        if VISIBLE_GPUS in {*spec.environment.env, *(v["name"] for found in containers for v in found.get("env", []))}:
            review.warnings.append(f"{VISIBLE_GPUS} is set by the platform: ask for GPUs under resources")
        if spec.kind.traits.serves_own_program and not self.config.network_policies:
            review.notes.append(
                "a program that is not in Python should listen on 127.0.0.1: on 0.0.0.0 every pod could reach it,"
                " since POLYAXON_NETWORK_POLICIES is off on the server"
            )
        review_schedulers(self.api, spec, review)
        if not review.refusals:
            self._pod_security.review(Manifests(gang, self.config), review)
        return review

    def path_of(self, run: UpstreamRun) -> str:
        return volumes.upstream_path(run)

    def cluster_snapshot(self, *, with_pods: bool) -> ClusterSnapshot:
        snapshot, rules = self._nodes_and_their_pods(with_pods), read_rules(self.api)
        ours: Sequence[Object] = []
        if with_pods and rules.quotas:
            # In this order a pod that is made meanwhile counts twice, and not never.
            ours, rules = self.api.list("pods", naming.selector(self.config.installation)), read_rules(self.api)
        accounting = Accounting(rules, self.config)
        return replace(snapshot, namespace=accounting, charged=accounting.in_use(ours)) if rules else snapshot

    def demands(self, plan: Plan) -> list[Demand]:
        return capacity.demands(plan)

    def start(self, gang: Gang, jobs: Collection[str]) -> None:
        self.storage.begin_logs(*gang.attempt)
        starting.start(self.api, self.config, self._pod_security, gang, jobs)

    def observe(self, gang: Gang) -> dict[str, JobReport]:
        found = {naming.incarnation_of(pod): pod for pod in self._pods(gang.attempt)}
        now = datetime.now(UTC)
        stop_timeout = timedelta(seconds=gang.plan.spec.termination.grace_period + self.config.node_loss_timeout + 60)
        reports, gates = {}, Gates(self.api, gang, now)
        for replica in gang.plan.replicas:
            name = gang.incarnation(replica.name)
            if pod := found.get(name) or self._last_status(gang.attempt, name):
                pod = disk_limits.with_eviction(self.api, pod)
                # Only the report on a pod that has ended reads the log, which may have to be fetched.
                is_over = pods.exit_of(pod, naming.MAIN) or pods.disruption(pod) or pods.stopped_at(pod)
                log = (self.storage.log_ending if is_over else self.storage.job_log)(*gang.attempt, name)
                report = report_on(pod, replica.settings.resources, log, now, stop_timeout)
                if report.reason is Reason.SAVING_OUTPUTS:
                    report = replace(report, message=report.message + self._saving_error(pod, now))
                reports[replica.name] = gates.explain(pod, report)
        return reports

    def last_output(self, gang: Gang) -> datetime | None:
        stored, now = self.storage.last_logged(*gang.attempt), datetime.now(UTC)
        limit = gang.plan.spec.termination.stall_timeout or 0
        if stored and (now - stored).total_seconds() < limit:
            return stored
        # Our copy may be behind, as after a restart: ask the pods before the gang is called stalled.
        query = {"sinceSeconds": str(math.ceil(limit)), "limitBytes": "1"}
        for pod in filter(pods.has_log, self._pods(gang.attempt)):
            if pods.node_is_silent(pod):
                continue
            if self._read_log(pod, naming.MAIN, query):
                return now
            if pods.waits_for_helper(pod) and METRICS_WAIT in self._helper_log(pod, math.ceil(limit), lines=10):
                return now
        return stored

    def terminate(self, gang: Gang, jobs: Collection[str]) -> None:
        wanted = set(jobs)
        in_parallel(self._teardown.terminate, [pod for pod in self._pods(gang.attempt) if naming.job_of(pod) in wanted])

    def keep(self, gang: Gang, jobs: Collection[str]) -> None:
        def stop_or_delete(pod: Object) -> None:
            (self._teardown.keep if naming.job_of(pod) in jobs else self._teardown.delete)(pod)

        in_parallel(stop_or_delete, self._pods(gang.attempt))
        # Pods may be kept for a year. An ended one needs none of these, which would fill a quota of objects.
        in_parallel(lambda resource: self._teardown.delete_shared(resource, gang.attempt), naming.SHARED_OBJECTS)

    def remove(self, attempt: Attempt) -> bool:
        teardown, remaining = self._teardown, self._pods(attempt)
        in_parallel(teardown.delete, remaining)
        if remaining and self._pods(attempt):
            return False
        in_parallel(lambda resource: teardown.delete_shared(resource, attempt), teardown.shared_resources)
        return True

    def inventory(self) -> set[Attempt]:
        # No attempt has a Secret for long without the others, so we need no right to list those.
        query, resources = naming.selector(self.config.installation), ("pods", "services", "configmaps")
        return {naming.attempt_of(item) for resource in resources for item in self.api.list_metadata(resource, query)}

    def steady_jobs(self) -> set[tuple[Attempt, str]]:
        started = filter(pods.has_log, self.api.list("pods", naming.selector(self.config.installation)))
        return {(naming.attempt_of(pod), naming.incarnation_of(pod)) for pod in started if is_steady(pod)}

    def sample_use(self) -> list[Sample]:
        samples = []
        for node in set(self._reachable_nodes.copy().values()):
            with contextlib.suppress(Unavailable):
                metrics = self.api.call("GET", f"/api/v1/nodes/{node}/proxy/metrics/resource").decode()
                samples += capacity.parse_samples(metrics, self.config.namespace, self.config.installation)
        return samples

    async def connect(self, attempt: Attempt, job: str, service: Service | None = None) -> socket.socket:
        streams = self._streams_by_loop.setdefault(asyncio.get_running_loop(), Streams(self.api))
        port = (service and service.port) or PORT
        try:
            return await forward(streams, naming.pod_name(self.config.installation, attempt, job), port)
        except Rejected as error:
            raise Unavailable(str(error)) from error

    async def watch(self, listener: Listener) -> None:
        streams = Streams(self.api)
        async with asyncio.TaskGroup() as tasks:
            watcher = Watcher(
                streams, self.config.installation, self.storage, listener, self._reachable_nodes, self.hidden_values
            )
            tasks.create_task(watcher.run())
            if self.config.tunnel_to:  # also with a job_api_url, which the pods that run now may not have had
                tasks.create_task(Tunnels(streams, self.config.installation, self.config.tunnel_to).run())

    @property
    def _teardown(self) -> Teardown:
        return Teardown(self.api, self.config)

    def _nodes_and_their_pods(self, with_pods: bool) -> ClusterSnapshot:
        try:
            nodes = list(map(capacity.read_node, self.api.list_everywhere("nodes", {})))
        except Rejected:
            reason = "the server may not list nodes, so experiments are admitted by quota alone"
            return ClusterSnapshot(None, note=reason)
        if not with_pods:
            return ClusterSnapshot(nodes)
        try:
            found, note = self.api.list_everywhere("pods", ON_A_NODE), None
        except Rejected:
            found = self.api.list("pods", ON_A_NODE)
            note = "the server may not list the pods of other namespaces, so their requests are not counted"
        usage = [capacity.read_pod_usage(pod, self.config.installation) for pod in found]
        return ClusterSnapshot(nodes, usage, note=note)

    def _pods(self, attempt: Attempt) -> Sequence[Object]:
        return self.api.list("pods", naming.selector(self.config.installation, attempt))

    def _read_log(self, pod: Object, container: str, query: dict[str, str]) -> bytes:
        path = self.api.path("pods", pod["metadata"]["name"], "log")
        return self.api.call("GET", path, {"container": naming.container_in(pod, container), **query})

    def _saving_error(self, pod: Object, now: datetime) -> str:
        """Returns the helper's last error, for the message on a job whose outputs are slow to save."""
        if now - datetime.fromisoformat((pods.exit_of(pod, naming.MAIN) or {})["finishedAt"]) > SLOW_SAVING:
            if words := self._helper_log(pod, 60, lines=1):
                return f"; the last try failed: {words}"
            helper = naming.container_in(pod, naming.HELPER)
            return f"; the container {helper} of the pod {pod['metadata']['name']} has not finished yet"
        return ""

    def _helper_log(self, pod: Object, seconds: int, lines: int) -> str:
        limits = {"tailLines": str(lines), "sinceSeconds": str(seconds), "limitBytes": str(500 * lines)}
        with contextlib.suppress(Unavailable, Rejected):
            return self._read_log(pod, naming.HELPER, limits).decode(errors="replace").strip()
        return ""

    def _last_status(self, attempt: Attempt, job: str) -> Object | None:
        seen = self.storage.last_status(*attempt, job)
        return json.loads(seen) if seen else None
