"""The models of a polyaxonfile's top level and smaller sections, and the keys that each kind takes."""

import re
from typing import Annotated, Any, Literal

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from polyaxon.formats.core.limits import MAX_NAME
from polyaxon.formats.core.report import Cursor, one_of
from polyaxon.formats.core.validation import Image, Reference, Text, VariableName
from polyaxon.formats.polyaxon.v1.environment import EnvironmentSection, IndexedKeys, OwnKeys, PodSection
from polyaxon.formats.polyaxon.v1.frameworks import FRAMEWORKS, OLD_FRAMEWORKS
from polyaxon.formats.polyaxon.v1.hptuning import HptuningSection
from polyaxon.formats.polyaxon.v1.inputs import Declaration
from polyaxon.formats.polyaxon.v1.metrics import MetricsSection
from polyaxon.spec import quantities
from polyaxon.spec.fields import LOWER_CASE, UPPER_CASE, Count, PositiveCount, Section, matching
from polyaxon.spec.kinds import Kind
from polyaxon.spec.labels import LabelValue
from polyaxon.spec.scalars import shown
from polyaxon.spec.workload import MAX_PRIORITY

Duration = Annotated[float, PlainValidator(quantities.seconds, json_schema_input_type=float | str)]
Lines = Annotated[
    list[Text],
    BeforeValidator(lambda lines: [lines] if isinstance(lines, str) else lines, json_schema_input_type=str | list[str]),
]
Name = Annotated[
    str, matching(rf"[\w-]{{1,{MAX_NAME}}}", "a name", f"use up to {MAX_NAME} letters, digits, `-` and `_`")
]
RoleName = Annotated[
    str,
    matching(
        r"[a-z]([-a-z0-9]{0,30}[a-z0-9])?",
        "a role's name",
        "it becomes part of a host name, so use up to 32 lower-case letters, digits and inner `-`, with a letter first",
    ),
]
BasePath = Annotated[
    str,
    matching(
        r"(/[A-Za-z0-9][A-Za-z0-9._~-]{0,63}){0,8}/?",
        "a path",
        "write one such as /app, with letters, digits, `.`, `-` and `_` between its slashes",
    ),
]
Threshold = Annotated[int, Field(ge=-1, le=10**9)]
Word = Annotated[str, Field(max_length=MAX_NAME)]
NEEDED = {
    Kind.GROUP: ("hptuning", "add it, with a matrix"),
    Kind.JOB: ("run", "add it, with a cmd"),
    Kind.SERVICE: ("run", "add it, with a cmd that starts the web program"),
    Kind.PIPELINE: ("steps", "add it, with a step under each name"),
}
WRITTEN_KINDS = tuple(kind for kind in Kind if kind != Kind.SCHEDULE)
"""The kinds that a file may have. A file of any of them that ends becomes a schedule by its `schedule` key."""


def _above_zero(seconds: float) -> float:
    if not seconds:
        raise ValueError("no time at all would end every run at once; write a duration such as 15m, or remove it")
    return seconds


Deadline = Annotated[Duration, AfterValidator(_above_zero)]


def _as_in_gitignore(pattern: str) -> str:
    try:
        GitIgnoreSpec.from_lines([pattern])
    except (ValueError, re.error):
        raise ValueError("this is not a pattern; write it as in a .gitignore, such as data/ or '*.tmp'") from None
    return pattern


Pattern = Annotated[str, Field(max_length=200), AfterValidator(_as_in_gitignore)]


class LoggingSection(Section):
    level: Annotated[Literal["DEBUG", "INFO", "WARN", "WARNING", "ERROR", "FATAL", "CRITICAL"], UPPER_CASE] = "INFO"
    formatter: str | None = None
    path: Any = None
    """Ignored."""


class RunSection(Section):
    cmd: Lines
    """A shell script, or a list of commands that run in turn until one fails."""


class CompletionSection(Section):
    min_failed: Threshold = 1
    """The run fails once so many of the role's replicas have. -1: never."""
    min_succeeded: Threshold = -1
    """The run succeeds once so many of the role's replicas have. -1: never."""


class RoleSection(OwnKeys):
    count: Count = 1
    cmd: Lines | None = None
    """In place of run.cmd."""
    image: Image | None = None
    """In place of the build's."""
    completion: CompletionSection = CompletionSection()
    by_index: list[IndexedKeys] = []
    """Settings for single replicas."""


class TerminationSection(Section):
    timeout: Deadline | None = None
    """Running time, over all attempts."""
    start_timeout: Deadline | None = None
    """Until all replicas run."""
    stall_timeout: Deadline | None = None
    """With no log line."""
    idle_timeout: Duration | None = None
    """For which a notebook, a TensorBoard or a service may go unused."""
    drain_timeout: Duration | None = None
    """For the other replicas to finish, once the deciding one has succeeded."""
    grace_period: Duration | None = None
    """From SIGTERM to SIGKILL."""
    ttl: Duration | None = None
    """For which finished pods or working folders are kept."""
    max_disruptions: Count | None = None
    """Restarts after an eviction, a preemption, a deleted pod or a lost node."""


class SchedulingSection(Section):
    priority: Annotated[int, Field(ge=-MAX_PRIORITY, le=MAX_PRIORITY)] | None = None
    """Higher starts first."""
    allow_preemption: bool | None = None
    """Give way to a higher priority, and go on later."""
    placement_timeout: Deadline | None = None
    """For which a gang may be placed only in part."""
    scheduler_name: Reference | None = None
    priority_class_name: Reference | None = None
    queue: LabelValue | None = None
    """A queue of Kueue, or with `scheduler_name: volcano` of Volcano."""


class WorkingFolderSection(Section):
    exclude: Annotated[list[Pattern], Field(max_length=100)] = []
    """What is not to be kept of the files that the run writes there, as lines of a .gitignore."""


class ServiceSection(Section):
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """The port that the program always listens on. Without it, the program must listen on $PORT."""
    base_path: BasePath = ""
    """The path under which the program serves its pages, if that is not the root."""
    strip_base_path: bool = False
    """Remove base_path from each request before the program sees it."""


def _pair(written: Any) -> Any:
    if not isinstance(written, list) or len(written) != 2:
        raise ValueError("this is not a name with a value; write [NAME, value]")
    return written


class BuildKeys(Section):
    image: Image | None = None
    dockerfile: str | None = None
    ref: str | None = None
    """An earlier build."""
    context: str | None = None
    build_steps: Lines = []
    build_inputs: list[Annotated[str, Field(min_length=1, max_length=4096)]] | None = None
    """The files, folders and patterns that the steps read, relative to the context."""
    env_vars: list[Annotated[tuple[VariableName, Text], BeforeValidator(_pair)]] = []
    lang_env: Word | None = None
    commit: str | None = None
    branch: str | None = None
    nocache: bool = False
    backend: Annotated[Word, LOWER_CASE] | None = None


class BuildSection(BuildKeys):
    environment: PodSection = PodSection()
    """For the builder, not for the run."""


class Polyaxonfile(BuildKeys):
    """Every kind's keys. KINDS_THAT_TAKE and NEEDED say which kind takes and needs which."""

    version: int | None = None
    kind: Annotated[Kind, LOWER_CASE] | None = None
    name: Name | None = None
    description: str = ""
    tags: list[Word] = []
    logging: LoggingSection = LoggingSection()
    inputs: list[Declaration] = []
    outputs: list[Declaration] = []
    params: dict[str, Any] = {}
    """Values that templates use by name."""
    declarations: dict[str, Any] = {}
    """The old name of params."""
    framework: Word | None = Field(None, description=f"With replicas: {one_of(FRAMEWORKS)}.")
    roles: dict[RoleName, RoleSection] = {}
    """Free-form roles, in place of a framework's replicas."""
    environment: EnvironmentSection = EnvironmentSection()
    termination: TerminationSection = TerminationSection()
    scheduling: SchedulingSection = SchedulingSection()
    working_folder: WorkingFolderSection = WorkingFolderSection()
    metrics: MetricsSection | None = None
    build: BuildSection | None = None
    run: RunSection | None = None
    service: ServiceSection = ServiceSection()
    hptuning: HptuningSection | None = None
    steps: dict[str, Any] = {}
    """A pipeline's steps, by name."""
    concurrency: PositiveCount | None = None
    """How many of a pipeline's steps run at once."""


TOP_LEVEL_BUILD_KEYS = tuple(key for key in BuildKeys.model_fields if key != "backend")
KINDS_THAT_TAKE = {
    "run": (Kind.EXPERIMENT, Kind.GROUP, Kind.JOB, Kind.SERVICE),
    "service": (Kind.SERVICE,),
    "metrics": (Kind.EXPERIMENT, Kind.GROUP, Kind.JOB),
    "working_folder": (Kind.EXPERIMENT, Kind.GROUP, Kind.JOB, Kind.SERVICE, Kind.PIPELINE),
    "framework": (Kind.EXPERIMENT, Kind.GROUP),
    "roles": (Kind.EXPERIMENT, Kind.GROUP),
    "hptuning": (Kind.GROUP,),
    "steps": (Kind.PIPELINE,),
    "concurrency": (Kind.PIPELINE,),
    "backend": tuple(kind for kind in WRITTEN_KINDS if kind not in (Kind.TENSORBOARD, Kind.SERVICE, Kind.PIPELINE)),
    **dict.fromkeys(TOP_LEVEL_BUILD_KEYS, (Kind.BUILD,)),
}


def refuse_other_languages(at: Cursor) -> None:
    """Raises InvalidSpec at once for another version or kind of file, as every key would then be an error."""
    version, kind = at / "version", at / "kind"
    if version.is_written and version.node.value not in ("1", "1.0"):
        advice = "write `version: 1`, or for Polyaxon 1.1 and 2.x `kind: component` or `kind: operation`"
        version.error(f"version {shown(version.node.value)} has no such kind; {advice}")
    elif str(kind.node.value).strip().lower() == Kind.SCHEDULE:
        kind.error("write the kind that is to run, such as experiment or pipeline, and add a `schedule:` section")
    else:
        return
    raise at.report.failure()


def refuse_retired_keys(at: Cursor) -> None:
    for key in ("model", "train", "eval"):
        if key in at.node.entries:
            (at / key).refuse("the model, train and eval sections are gone; train in a script, started by run.cmd")
    for key in ("replicas", *OLD_FRAMEWORKS):
        if "run_config" in (replicas := at / "environment" / key).node.entries:
            (replicas / "run_config").refuse("run_config is gone; set these options in the training script")


def check_keys(kind: Kind | None, at: Cursor) -> None:
    if not (at / "version").is_written:
        (at / "version").error("missing; start the file with `version: 1`")
    if kind is None:
        (at / "kind").error(f"missing; write `kind:` with {one_of(WRITTEN_KINDS)}")
        return
    for key, kinds in KINDS_THAT_TAKE.items():
        if (at / key).is_written and kind not in kinds:
            advice = "move it under `build:`" if key in TOP_LEVEL_BUILD_KEYS else f"it is for kind {one_of(kinds)}"
            advice = "move it under `hptuning:`" if (key, kind) == ("concurrency", Kind.GROUP) else advice
            (at / key).refuse(f"kind {kind} takes no {key} here; {advice}")
    for key in ("replicas", *OLD_FRAMEWORKS):
        if (at / "environment" / key).is_written and kind not in KINDS_THAT_TAKE["framework"]:
            (at / "environment" / key).refuse(f"kind {kind} has no replicas; write `kind: experiment`")
    if kind in NEEDED:
        key, advice = NEEDED[kind]
        if not (at / key).is_written:
            (at / key).error(f"kind {kind} needs {key}; {advice}")
