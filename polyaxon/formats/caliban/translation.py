"""From the flags to the Workload that all jobs share."""

import shlex
from decimal import Decimal

from polyaxon.formats.caliban import names
from polyaxon.formats.caliban.request import Request
from polyaxon.formats.core.limits import MAX_NAME
from polyaxon.formats.core.report import Cursor
from polyaxon.spec import quantities
from polyaxon.spec.kinds import Kind
from polyaxon.spec.resources import Bounds, Resources
from polyaxon.spec.scalars import shown
from polyaxon.spec.workload import Accelerator, AdmissionPolicy, Build, ReplicaSettings, Role, Workload


def translate(request: Request, at: Cursor) -> Workload:
    _check_together(request, at)
    labels = _labels(request, at)
    settings = ReplicaSettings(
        resources=_resources(request),
        accelerators=_accelerators(request),
        labels={names.for_kubernetes(key): names.for_kubernetes(value) for key, value in labels.items()},
    )
    steps = [f"pip install --no-cache-dir -r {shlex.quote(request.requirements)}"] if request.requirements else []
    return Workload(
        kind=Kind.EXPERIMENT,
        name=None if request.name is None else _name(request.name, at / "name"),
        tags=[f"{key}={value}" for key, value in labels.items()],
        roles=[Role(name="master", default=settings)],
        build=Build(image=request.image, steps=steps),
        admission=AdmissionPolicy(
            has_default_requests=True,
            spot_nodes="avoid" if request.nonpreemptible else "allow",
            spot_tpu=not request.nonpreemptible_tpu,
            force=request.force,
        ),
    )


def _check_together(request: Request, at: Cursor) -> None:
    if request.gpu_spec:
        for other in ("tpu_spec", "nogpu"):
            if getattr(request, other):
                (at / "gpu_spec").error(f"this and --{other} exclude each other; keep one of them")
    if not (at / "tpu_spec").is_written:
        for key in request.written("tpu_driver", "nonpreemptible_tpu"):
            (at / key).warning("this has no effect without --tpu_spec")
    if " " in request.command[0]:
        (at / "command").warning(
            f"{shown(request.command[0])} is taken as one program's name; drop the quotes, or put `sh -c` before it"
        )


def _resources(request: Request) -> Resources:
    return Resources(
        cpu=Bounds(requests=quantities.cores(f"{request.min_cpu}m") if request.min_cpu else None),
        memory=Bounds(requests=quantities.mebibytes(f"{request.min_mem}M") if request.min_mem else None),
        gpu=Bounds(limits=Decimal(request.gpu_spec.number) if request.gpu_spec else None),
        tpu=Bounds(limits=Decimal(request.tpu_spec.number) if request.tpu_spec else None),
    )


def _accelerators(request: Request) -> dict[str, Accelerator]:
    if request.tpu_spec:
        return {"tpu": Accelerator(type=request.tpu_spec.type, driver=request.tpu_driver)}
    return {"gpu": Accelerator(type=request.gpu_spec.type)} if request.gpu_spec else {}


def _name(written: str, at: Cursor) -> str:
    if len(name := names.job_name(written)) > MAX_NAME:
        at.warning(f"the name is cut to {MAX_NAME} characters")
    return name[:MAX_NAME]


def _labels(request: Request, at: Cursor) -> dict[str, str]:
    written = [(at / "label", label) for label in request.label]
    if request.xgroup is not None:
        written.append((at / "xgroup", f"xgroup={request.xgroup}"))
        if not names.for_kubernetes(names.label_value(request.xgroup)):
            (at / "xgroup").error(f"nothing of {shown(request.xgroup)} can be in a label; use a-z or 0-9")
    labels: dict[str, tuple[str, str]] = {}
    for place, label in written:
        key, _, value = label.partition("=")
        key, value = names.label_key(key), names.label_value(value)
        if not key:
            place.warning(f"{shown(label)} is left out, since nothing of its key can be in a label; use a-z or 0-9")
            continue
        if earlier := labels.get(names.for_kubernetes(key)):
            place.warning(f"{shown(label)} replaces {'='.join(earlier)}")
        labels[names.for_kubernetes(key)] = key, value
    return dict(labels.values())
