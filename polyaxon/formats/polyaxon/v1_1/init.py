"""Reads `init`, and names the `globals` that only a run knows.

The reader of a run uses it so:

1. Templates get `GLOBALS` under `globals`, and every Workload gets `context=CONTEXT`. The platform then fills in the
   placeholders of each run, wherever they stand, and honours `workingDir` and init containers on the local backend too.
2. For each role, `read(at / "init")` takes the rendered entries, and `of_param` a param with `toInit`. Their `steps`
   go to `Role.init`, and their `containers` to the end of the pod's `initContainers`. The server looks up the runs and
   connections that the steps name, so these need no entry in the Environment.
3. `build_of` gives the Build of a kaniko operation, for a Workload of the kind `build` or a run that needs it.
"""

import posixpath
import re
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from polyaxon.formats.core.report import Cursor
from polyaxon.formats.core.tree import Node
from polyaxon.formats.core.validation import Reference, Text, validate
from polyaxon.formats.polyaxon.v1_1.dockerfile import DockerfileSection
from polyaxon.spec.fields import Section, matching
from polyaxon.spec.init import Clone, Context, Copy, InitStep, Write
from polyaxon.spec.placeholders import Placeholder, readable
from polyaxon.spec.scalars import shown
from polyaxon.spec.service import BASE_PATH
from polyaxon.spec.workload import Build

ARTIFACTS = "/plx-context/artifacts"
_OF_THE_RUN = f"{ARTIFACTS}/{Placeholder.UUID}"
CONTEXT = Context(path=ARTIFACTS, outputs=f"{_OF_THE_RUN}/outputs", code=f"{_OF_THE_RUN}/uploads")
_PROJECT = f"{Placeholder.OWNER}.{Placeholder.PROJECT}"
GLOBALS: dict[str, Any] = {
    "context_path": posixpath.dirname(ARTIFACTS),
    "artifacts_path": ARTIFACTS,
    "run_artifacts_path": _OF_THE_RUN,
    "run_outputs_path": CONTEXT.outputs,
    "uuid": Placeholder.UUID.value,
    "name": Placeholder.NAME.value,
    "unique_name": f"{_PROJECT}.runs.{Placeholder.UUID}",
    "run_info": f"{_PROJECT}.runs.{Placeholder.UUID}",
    "project_name": Placeholder.PROJECT.value,
    "project_unique_name": _PROJECT,
    "project_uuid": Placeholder.PROJECT_UUID.value,
    "owner_name": Placeholder.OWNER.value,
    "username": Placeholder.USER.value,
    "iteration": Placeholder.ITERATION.value,
    "created_at": Placeholder.CREATED_AT.value,
    "compiled_at": Placeholder.CREATED_AT.value,
    "schedule_at": Placeholder.SCHEDULED_AT.value,
    "base_url": BASE_PATH,
}
_SOURCES = ("git", "file", "dockerfile", "artifacts", "paths")
_UNSUPPORTED = {
    "tensorboard": "use `hubRef: tensorboard`, or `polyaxon tensorboard ID...`",
    "lineageRef": "name the run's files under `artifacts`",
    "modelRef": "fetch it in the script with `polyaxon.tracking`, or name the run's files under `artifacts`",
    "artifactRef": "name the run's files under `artifacts`",
}
_ONE_LINE = matching(r"(?!-)[^\x00-\x1f]{1,2000}", "allowed here", "write one line that does not start with `-`")
Line = Annotated[str, _ONE_LINE]
Paths = Annotated[list[Line | tuple[Line, Line]], Field(max_length=200)]
Mode = Annotated[str, matching(r"[0-7]{1,4}|([ugoa]*[-+=][rwxXst]*,?){1,9}", "a mode", "write one such as +x or 755")]


class Git(Section):
    url: Line | None = None
    revision: Line | None = None
    flags: Annotated[list[Text], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)] = []


class File(Section):
    content: Text
    filename: Line = "file"
    kind: Text | None = None
    """The original's label for the file, in its list of a run's artifacts."""
    chmod: Mode | None = None


class Artifacts(Section):
    files: Paths = []
    dirs: Paths = []
    workers: int | None = None


class Entry(Section):
    git: Git | None = None
    file: File | None = None
    dockerfile: DockerfileSection | None = None
    artifacts: Artifacts | None = None
    paths: Paths = []
    connection: Reference | None = None
    path: Line | None = None
    container: dict[str, Any] | None = None


@dataclass(frozen=True)
class Init:
    steps: list[InitStep] = field(default_factory=list)
    containers: list[Node] = field(default_factory=list)
    """Kubernetes containers, each with a name. They are not checked yet."""
    connections: list[str] = field(default_factory=list)
    """Those that the containers name, which the run needs as if it listed them under `connections`."""

    def __add__(self, other: "Init") -> "Init":
        return Init(self.steps + other.steps, self.containers + other.containers, self.connections + other.connections)


def read(at: Cursor) -> Init:
    """Reads a rendered `init`. An entry with a value that has failed, or is not known yet, is left out."""
    if at.is_written and not isinstance(at.node.value, list):
        at.error("this is not a list; write one `- git:`, `- file:` or `- artifacts:` for each thing to prepare")
        return Init()
    return sum((_entry(entry, f"init[{entry.key}]") for entry in at), Init())


def of_param(name: str, type_: str | None, value: Cursor, connection: str | None = None) -> Init:
    """Reads the rendered value of a param that has `toInit`. `type_` is that of its input."""
    key = "paths" if type_ == "path" else type_
    entries = {"connection": Node(connection, value.node.place)} if connection else {}
    if key in _SOURCES and value.is_written:
        is_one = key == "paths" and not isinstance(value.node.value, list)
        entries[key] = Node([value.node], value.node.place) if is_one else value.node
    elif value.is_written and not connection:
        value.error("toInit needs an input of the type git, file, dockerfile, artifacts or path; give it one")
    return _entry(value.with_node(Node(entries, value.node.place)), f"params.{name}") if entries else Init()


def build_of(init: Init, context: str = ARTIFACTS, dockerfile: str = "Dockerfile") -> Build:
    """Returns the build of a context that `init` prepares, or of the uploads. `dockerfile` is relative to that."""
    context = posixpath.normpath(posixpath.join(ARTIFACTS, context))
    return Build(prepared_in=CONTEXT, init=init.steps, context=context, dockerfile=posixpath.join(context, dockerfile))


def _entry(at: Cursor, label: str) -> Init:
    at = _with_git_indented(at)
    for key in [key for key in _UNSUPPORTED if (at / key).is_written]:
        (at / key).refuse(f"this kind of init is not supported; {_UNSUPPORTED[key]}")
    entry = validate(Entry, at)
    if not entry or not at.is_valid:
        return Init()
    if not entry.written(*_SOURCES) and entry.container is not None:
        return Init(containers=[_named(at / "container", label)], connections=list(filter(None, [entry.connection])))
    if entry.container is not None:
        (at / "container").warning("the platform prepares this entry itself, so its container is ignored")
    # `normpath` keeps two slashes at the start.
    folder = "/" + posixpath.normpath(posixpath.join(ARTIFACTS, entry.path or ".")).lstrip("/")
    if folder == "/" or f"{folder}/".startswith("/polyaxon/"):
        (at / "path").error(f"nothing can be prepared in {folder}; write another folder, or leave `path` out")
    steps: list[InitStep] = []
    if entry.git or (entry.connection and not entry.written(*_SOURCES)):
        steps += _clone(entry, folder, at)
    if written := entry.dockerfile:
        steps.append(Write(path=_within(folder, written.filename, at / "dockerfile"), content=written.text))
    if file := entry.file:
        path = _within(folder, file.filename, at / "file" / "filename")
        steps.append(Write(path=path, content=file.content, mode=file.chmod or ""))
    for listed, where in _listed_paths(entry, at):
        steps += _copy(listed, entry, folder, where)
    if not entry.written(*_SOURCES, "connection"):
        at.error("this prepares nothing; give it git, file, dockerfile, artifacts or container")
    outside = "" if f"{folder}/".startswith(f"{ARTIFACTS}/") else folder
    return Init([step.model_copy(update={"label": label, "folder": outside}) for step in steps])


def _with_git_indented(at: Cursor) -> Cursor:
    """Takes the keys that follow an empty `git:` as its own."""
    entries = at.node.entries
    strays = {key: node for key, node in entries.items() if key in Git.model_fields}
    if not (strays and "git" in entries and not (at / "git").is_written):
        return at
    (at / next(iter(strays))).warning("this is taken to belong to `git`; indent it further")
    others = {key: node for key, node in entries.items() if key not in strays}
    return at.with_node(replace(at.node, value=others | {"git": Node(strays, entries["git"].place)}))


def _named(at: Cursor, label: str) -> Node:
    name = Node(re.sub(r"[^a-z0-9]+", "-", label.lower()).strip("-"), at.node.place)
    return replace(at.node, value={"name": name} | at.node.entries)


def _clone(entry: Entry, folder: str, at: Cursor) -> list[Clone]:
    git = entry.git or Git()
    if not (name := entry.connection or re.split("[/:]", (git.url or "").rstrip("/"))[-1].partition(".")[0]):
        (at / "git" / "url").error("this names no repository; write its URL, or give the entry a `connection`")
        return []
    # The original's switch for fetching one revision. Ours does that whenever the clone lacks it.
    flags = [word for flag in git.flags for word in flag.split() if word != "--experimental-fetch"]
    path = _within(folder, name, at / "git")
    return [
        Clone(path=path, url=git.url or "", repository=entry.connection or "", revision=git.revision or "", flags=flags)
    ]


def _listed_paths(entry: Entry, at: Cursor) -> list[tuple[str | tuple[str, str], Cursor]]:
    artifacts = entry.artifacts or Artifacts()
    return [
        *zip(artifacts.files, at / "artifacts" / "files", strict=False),
        *zip(artifacts.dirs, at / "artifacts" / "dirs", strict=False),
        *zip(entry.paths, at / "paths", strict=False),
    ]


def _copy(listed: str | tuple[str, str], entry: Entry, folder: str, at: Cursor) -> list[Copy]:
    """Reads one path of a store, or a pair of that and the path that the copy gets."""
    source, target = (listed, listed) if isinstance(listed, str) else listed
    source = _within("/", source, at).lstrip("/") or "."
    if entry.connection:
        folder = folder if entry.path else f"{folder}/{entry.connection}"
        return [Copy(path=_within(folder, target, at), volume=entry.connection, source=source)]
    run, part, *rest = [*source.split("/"), ""]
    path, inner = _within(folder, target, at), "/".join(rest).rstrip("/") or "."
    if run in (Placeholder.UUID, Placeholder.PIPELINE_UUID) and part in ("", "uploads"):
        path = path if part else f"{path}/uploads"
        return [] if f"{path}/".startswith(f"{CONTEXT.code}/") else [Copy(path=path, source=inner)]
    if run == Placeholder.UUID and f"{path}/".startswith(f"{CONTEXT.outputs}/"):
        return []  # they are there already
    if part not in ("", "outputs") or run == "." or run != readable(run):
        at.error(f"{shown(readable(source))} is not among an earlier run's outputs; write UUID/outputs/PATH")
        return []
    return [Copy(path=path if part else f"{path}/outputs", run=run, source=inner)]


def _within(folder: str, path: str, at: Cursor) -> str:
    if ".." in path.split("/"):
        at.error(f"{shown(readable(path))} leads out of its folder; write it with no `..`")
    return posixpath.normpath(posixpath.join(folder, path.lstrip("/")))
