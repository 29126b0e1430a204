"""Finds a TrainJob's runtime: in its own file, or among those that Kubeflow Trainer installs."""

from typing import Any

from polyaxon.formats.core.report import Cursor, one_of
from polyaxon.formats.core.tree import ReadBudget, from_value
from polyaxon.formats.core.validation import validate
from polyaxon.formats.kubernetes.manifest import Manifest
from polyaxon.formats.kubernetes.trainjob.sections import API_GROUP, API_VERSION, RUNTIME_KINDS, RuntimeRef
from polyaxon.formats.kubernetes.workloads import check_version

STEP_LABEL = f"{API_GROUP}/trainjob-ancestor-step"
"""The label by which a runtime says which of its jobs is the trainer, or an initializer."""
NODE, LAUNCHER, TRAINER = "node", "launcher", "trainer"


def _job(name: str, image: str, *, is_trainer: bool) -> dict[str, Any]:
    pod = {"spec": {"containers": [{"name": NODE, "image": image}]}}
    labels = {STEP_LABEL: TRAINER} if is_trainer else {}
    return {"name": name, "template": {"metadata": {"labels": labels}, "spec": {"template": pod}}}


def _of_equal_nodes(framework: str, image: str) -> dict[str, Any]:
    jobs = [_job(NODE, image, is_trainer=True)]
    return {"mlPolicy": {framework: {}}, "template": {"spec": {"replicatedJobs": jobs}}}


def _under_mpi(image: str) -> dict[str, Any]:
    jobs = [_job(LAUNCHER, image, is_trainer=True), _job(NODE, image, is_trainer=False)]
    return {"mlPolicy": {"mpi": {"runLauncherAsNode": True}}, "template": {"spec": {"replicatedJobs": jobs}}}


STOCK_IMAGES = {
    "pytorch/pytorch:2.13.0-cuda13.0-cudnn9-runtime": "torch",
    "nvcr.io/nvidia/jax:25.10-py3": "jax",
    "ghcr.io/kubeflow/trainer/xgboost-runtime:latest": "xgboost",
}
STOCK = {
    **{f"{framework}-distributed": _of_equal_nodes(framework, image) for image, framework in STOCK_IMAGES.items()},
    "deepspeed-distributed": _under_mpi("ghcr.io/kubeflow/trainer/deepspeed-runtime:latest"),
    "mlx-distributed": _under_mpi("ghcr.io/kubeflow/trainer/mlx-runtime:latest"),
}


def find_runtime(ref: RuntimeRef, at: Cursor) -> Cursor:
    """Returns the `spec` of the runtime that the `runtimeRef` at the cursor names. Raises InvalidSpec."""
    own = [one for one in at.documents if (one / "kind").node.value in RUNTIME_KINDS]
    named = [one for one in own if _name(one) == ref.name]
    found = next((one for one in named if (one / "kind").node.value == ref.kind), None)
    for other in own:
        if other is not found:
            other.warning(f"the TrainJob does not use this runtime, since its runtimeRef is the {ref.kind} {ref.name}")
    if found:
        check_version(found, API_VERSION)
        validate(Manifest, found)
        return found / "spec"
    if named:
        (at / "kind").error(f"{ref.name} is a {(named[0] / 'kind').node.value} in this file; write that kind here")
    elif ref.name in STOCK:
        stock = from_value(STOCK[ref.name], (at / "name").node.place, ReadBudget())
        return Cursor(stock, at.report, (ref.name,))
    else:
        known = one_of([*map(_name, own), *STOCK])
        (at / "name").error(
            f"the runtime {ref.name} is not in this file; add what `kubectl get {ref.kind.lower()} {ref.name} -o yaml`"
            f" prints, here or with a further -f, or write {known}"
        )
    raise at.report.failure()


def _name(runtime: Cursor) -> str:
    return str((runtime / "metadata" / "name").node.value)
