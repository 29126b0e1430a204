"""Which keys each kind takes and needs, and the keys that are gone."""

from polyaxon.formats.core.report import Cursor, one_of
from polyaxon.formats.polyaxon.v1.environment import FRAMEWORKS
from polyaxon.formats.polyaxon.v1.sections import BuildKeys
from polyaxon.spec.kinds import Kind
from polyaxon.spec.scalars import shown

TOP_LEVEL_BUILD_KEYS = tuple(key for key in BuildKeys.model_fields if key != "backend")
KINDS_THAT_TAKE = {
    "run": (Kind.EXPERIMENT, Kind.GROUP, Kind.JOB),
    "working_folder": (Kind.EXPERIMENT, Kind.GROUP, Kind.JOB),
    "framework": (Kind.EXPERIMENT, Kind.GROUP),
    "roles": (Kind.EXPERIMENT, Kind.GROUP),
    "hptuning": (Kind.GROUP,),
    "backend": tuple(kind for kind in Kind if kind != Kind.TENSORBOARD),
    **dict.fromkeys(TOP_LEVEL_BUILD_KEYS, (Kind.BUILD,)),
}
NEEDED = {Kind.GROUP: ("hptuning", "add it, with a matrix"), Kind.JOB: ("run", "add it, with a cmd")}
BACKENDS = {
    Kind.EXPERIMENT: ("native", "kubeflow", "mpi", "other"),
    Kind.GROUP: ("native", "kubeflow", "mpi", "other"),
    Kind.NOTEBOOK: ("notebook", "lab"),
    Kind.BUILD: ("native", "kaniko", "other"),
}


def refuse_other_languages(at: Cursor) -> None:
    """Stops at once, since every further key would be an error too."""
    version, kind = at / "version", at / "kind"
    if version.is_written and version.node.value not in ("1", "1.0"):
        version.error(f"version {shown(version.node.value)} is not read yet; write a file with `version: 1`")
    elif kind.node.value == "pipeline":
        kind.error(f"pipelines are not read yet; write {one_of(Kind)}")
    else:
        return
    raise at.report.failure()


def refuse_retired_keys(at: Cursor) -> None:
    for key in ("model", "train", "eval"):
        if key in at.node.entries:
            (at / key).refuse("the model, train and eval sections are gone; train in a script, started by run.cmd")
    for key in ("replicas", *FRAMEWORKS):
        if "run_config" in (replicas := at / "environment" / key).node.entries:
            (replicas / "run_config").refuse("run_config is gone; set these options in the training script")


def check_keys(kind: Kind | None, at: Cursor) -> None:
    if not (at / "version").is_written:
        (at / "version").error("missing; start the file with `version: 1`")
    if kind is None:
        (at / "kind").error(f"missing; write `kind:` with {one_of(Kind)}")
        return
    for key, kinds in KINDS_THAT_TAKE.items():
        if (at / key).is_written and kind not in kinds:
            advice = "move it under `build:`" if key in TOP_LEVEL_BUILD_KEYS else f"it is for kind {one_of(kinds)}"
            (at / key).refuse(f"kind {kind} takes no {key} here; {advice}")
    for key in ("replicas", *FRAMEWORKS):
        if (at / "environment" / key).is_written and kind not in KINDS_THAT_TAKE["framework"]:
            (at / "environment" / key).refuse(f"kind {kind} has no replicas; write `kind: experiment`")
    if kind in NEEDED:
        key, advice = NEEDED[kind]
        if not (at / key).is_written:
            (at / key).error(f"kind {kind} needs {key}; {advice}")


def check_backend(kind: Kind, backend: str | None, at: Cursor) -> None:
    if backend and kind in BACKENDS and backend not in BACKENDS[kind]:
        at.error(f"{shown(backend)} is not a backend of kind {kind}; write {one_of(BACKENDS[kind])}")
