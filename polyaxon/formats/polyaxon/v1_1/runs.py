"""Reads a rendered `run` of any kind but a dag, and what the hub's components make of theirs."""

from collections.abc import Mapping
from typing import Any

from polyaxon.formats.core.report import Cursor, did_you_mean, one_of
from polyaxon.formats.core.validation import validate
from polyaxon.formats.kubernetes.workloads import make_scheduling
from polyaxon.formats.polyaxon.v1_1 import distributed
from polyaxon.formats.polyaxon.v1_1.hub import HubComponent
from polyaxon.formats.polyaxon.v1_1.patching import kind_of
from polyaxon.formats.polyaxon.v1_1.pods import PodSource, Shared, role_of, source_of
from polyaxon.formats.polyaxon.v1_1.sections import Job, ServiceRun
from polyaxon.spec.kinds import Kind
from polyaxon.spec.scalars import shown
from polyaxon.spec.service import BASE_PATH, Service
from polyaxon.spec.workload import Build, Environment, Role, Workload

KINDS = ("job", "service", *distributed.KUBEFLOW_KINDS, "raycluster", "dag")
_UNSUPPORTED = {
    "daskcluster": "start Dask's scheduler and workers as `roles` of a polyaxonfile of version 1",
    "daskjob": "start Dask's scheduler and workers as `roles` of a polyaxonfile of version 1",
    "spark": "run Spark in local mode, in a job",
    "mxjob": "write it as Kubeflow's MXJob",
    "xgbjob": "use `framework: xgboost` in a polyaxonfile of version 1",
    "xgboostjob": "use `framework: xgboost` in a polyaxonfile of version 1",
    "paddlejob": "write it as a JobSet",
    "rayjob": "write `kind: raycluster`, with an entrypoint",
}
_OF_A_PLAIN_POD = {"containers", "imagePullSecrets", "serviceAccountName", "schedulerName", "priorityClassName"}
_OF_A_PLAIN_CONTAINER = {"name", "image", "env", "resources"}


def check_kind(at: Cursor) -> None:
    """Raises InvalidSpec at once for a missing or unknown kind of run, as every key would then be an error."""
    kind = kind_of(at.node)
    if not at.node.entries:
        at.error("there is nothing to run; add `run:` with a kind and a container, or name a component with pathRef")
    elif kind in _UNSUPPORTED:
        (at / "kind").error(f"a {kind} is not supported; {_UNSUPPORTED[kind]}")
    elif kind not in KINDS:
        problem = f"{shown(kind)} is not a kind of run" if kind else "missing"
        (at / "kind").error(f"{problem}; {did_you_mean(kind, KINDS) or f'write {one_of(KINDS)}'}")
    else:
        return
    raise at.report.failure()


def read(at: Cursor, shared: Shared, *, has_base_url: bool = False) -> tuple[Workload, list[PodSource]] | None:
    """Returns the part of the Workload that `run` decides, with each role's source. None follows an error."""
    kind = kind_of(at.node)
    if kind in distributed.KUBEFLOW_KINDS:
        return distributed.read_kubeflow(at, kind, shared)
    if kind == "raycluster":
        return distributed.read_ray(at, shared)
    run = validate(ServiceRun if kind == "service" else Job, at)
    if not run or not (role := role_of(source := source_of(at, run, shared))):
        return None
    if run.environment.restartPolicy != "Never":
        advice = "termination.maxRetries says how often a run that fails starts again"
        (at / "environment" / "restartPolicy").warning(f"this is ignored; {advice}")
    workload = Workload(kind=Kind.JOB, roles=[role], scheduling=make_scheduling([role], at / "queue", None))
    if isinstance(run, ServiceRun):
        workload = workload.model_copy(update={"kind": Kind.SERVICE, "service": _service(run, at, has_base_url)})
    return workload, [source]


def as_hub_component(spec: Workload, component: HubComponent, params: Mapping[str, Any], at: Cursor) -> Workload:
    """Makes a notebook or a TensorBoard of the service that stands for it. `at` is the composed file."""
    if component.secret_cookie:
        service = spec.service.model_copy(update={"secret_cookie": component.secret_cookie})
        return spec.model_copy(update={"service": service})
    if component.kind not in (Kind.NOTEBOOK, Kind.TENSORBOARD):
        return spec
    run, (role,) = at / "run", spec.roles
    assert role.template
    if role.template.arguments:
        (run / "container" / "command").error(
            "the platform starts this program itself; for your own command, write a service"
        )
    if (run / "ports").is_written:
        (run / "ports").warning("this is ignored, since the platform chooses the port")
    spec = spec.model_copy(update={"kind": component.kind, "backend": component.backend, "service": Service()})
    if component.kind is Kind.NOTEBOOK:
        return spec
    uuids = [run for run in (params.get("uuid"), *(params.get("uuids") or ())) if run]
    if not uuids and {"uuid", "uuids"} <= params.keys():
        (at / "hubRef").error("a TensorBoard needs runs to show; pass -P uuid=ID, or -P uuids=ID,ID")
    if role.init:
        (run / "init").error("a TensorBoard fetches its runs itself; remove this, and name them in uuid or uuids")
    image, (role, environment) = role.template.main.get("image"), without_template(role, run)
    environment = environment.model_copy(
        update={"outputs_refs": [f"experiments.{run}" for run in dict.fromkeys(uuids)]}
    )
    return spec.model_copy(update={"roles": [role], "environment": environment, "build": Build(image=image)})


def without_template(role: Role, at: Cursor) -> tuple[Role, Environment]:
    """Returns the settings of a role whose pod is the platform's own, and refuses what such a pod cannot take."""
    assert role.template
    pod, main = role.template.pod, role.template.main
    variables = main.get("env", [])
    others = [*sorted(pod.keys() - _OF_A_PLAIN_POD), *sorted(main.keys() - _OF_A_PLAIN_CONTAINER)]
    others += ["sidecars"] * (len(pod["containers"]) > 1) + ["valueFrom"] * any("valueFrom" in v for v in variables)
    if others:
        takes = "resources, placement, variables, connections and pull secrets"
        at.error(f"this runs in a pod of the platform's own, which takes only {takes}; remove {', '.join(others)}")
    environment = Environment(
        env={variable["name"]: variable.get("value", "") for variable in variables},
        service_account=pod.get("serviceAccountName"),
        image_pull_secrets=[secret["name"] for secret in pod.get("imagePullSecrets", [])],
    )
    return Role(name=role.name, default=role.default), environment


def _service(run: ServiceRun, at: Cursor, has_base_url: bool) -> Service:
    if run.replicas > 1:
        (at / "replicas").warning("a service has one replica here, so this is ignored")
    if run.isExternal:
        (at / "isExternal").warning("this is ignored: a service is open only to its own user, once signed in")
    base_path = BASE_PATH if has_base_url else ""
    ports = run.ports or [80]  # the original's default, which `globals.ports` gives too
    return Service(ports=ports, base_path=base_path, strips_base_path=run.rewritePath and has_base_url)
