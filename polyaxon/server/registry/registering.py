"""Makes a version from where its files are. Callers have checked that the user may read the source."""

import contextlib
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from polyaxon.agent.files.folder import BadPath, Entry
from polyaxon.agent.files.store import Store
from polyaxon.lifecycle.statuses import Status
from polyaxon.server.accounts.models import User
from polyaxon.server.artifacts.outputs import is_in_sight, require_outputs, unexpired_store
from polyaxon.server.core.errors import Conflict, Refused
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.access import require
from polyaxon.server.projects.models import Project, Role
from polyaxon.server.registry import files, lineage, validation, versions
from polyaxon.server.registry.files import NewFile
from polyaxon.server.registry.models import LoggedModel, ModelVersion, RegisteredModel

STAGING = ".polyaxon-models"
"""The folder of the outputs in which `tracking.log_model` leaves a model's files."""
INHERITED = ("source_run_id", "logged_model_id", "location", "lineage", "code", "run_project")
"""What the copy of a version takes from it, beside its run."""


@dataclass(frozen=True)
class Source:
    """A path in a logged model, in a version or else in a run's outputs; or a location outside the platform."""

    run: Experiment | None = None
    owner: LoggedModel | ModelVersion | None = None
    path: str = ""
    location: str = ""
    run_id: str = ""
    """The id by which MLflow's client has named the run. A job's scripts may each have one."""

    @classmethod
    def in_run(cls, run: Experiment, path: str, run_id: str = "") -> "Source":
        """Finds a path in the run's outputs, or else in the latest model that the run has logged under that name."""
        path = "/".join(part for part in path.split("/") if part not in ("", "."))
        name, _, rest = path.partition("/")
        logged = run.logged_models.filter(name=name, deleted=False, status=LoggedModel.Status.READY)
        logged = logged.filter(source_run_id=run_id) if run_id else logged
        model = logged.order_by("created_at").last()
        in_outputs = cls(run, path=path, run_id=run_id)
        return cls(run, model, rest) if model and not in_outputs.has_files else in_outputs

    @property
    def has_files(self) -> bool:
        run = self.run
        return bool(self.owner or (run and is_in_sight(run.outputs) and _listing(unexpired_store(run), self.path)))

    @property
    def uri(self) -> str:
        if isinstance(self.owner, LoggedModel) and not self.path:
            return f"models:/{self.owner.pk}"
        if isinstance(self.owner, LoggedModel):
            return f"{location_of(self.owner)}/{self.path}"
        if self.owner:
            return f"models:/{self.owner}"
        return self.location or (f"runs:/{lineage.run_id_of(self.run)}/{self.path}".rstrip("/") if self.run else "")

    @property
    def project(self) -> Project | None:
        if isinstance(self.owner, ModelVersion):
            return self.owner.model.project
        return holder.project if (holder := self.owner or self.run) else None


def register(
    user: User, project: Project, model: RegisteredModel | str, origin: Source, **described: Any
) -> ModelVersion:
    """Adds a version to a model, which is created if it is given by name. See `add_version` for `described`."""
    require(user, project, Role.MEMBER, "Registering a version")
    check(model if isinstance(model, str) else model.name, described)
    fields: dict[str, Any] = {"source": origin.uri, "location": origin.location, "run": origin.run}
    if isinstance(origin.owner, ModelVersion):
        fields |= {name: getattr(origin.owner, name) for name in INHERITED}
    elif origin.owner:
        fields |= {"logged_model_id": origin.owner.pk, "source_run_id": origin.owner.source_run_id}
    elif origin.run_id:
        fields["source_run_id"] = origin.run_id
    with _copy_of(origin) as copied, transaction.atomic():
        if isinstance(model, str) or not model.project:
            model = versions.model_named(user, project, str(model))
        versions.lock(model)  # before the source, which may be a version of it
        content = _shared(origin.owner, origin.path) if origin.owner else copied
        return versions.add_version(user, model, content, **fields | described)


def check(name: str, described: dict[str, Any]) -> None:
    """Refuses what is wrong in itself, before any file is copied."""
    validation.check_name(name)
    validation.check_text(described.get("description", ""))
    validation.check_pairs(described.get("version_tags", {}))
    for alias in described.get("aliases", ()):
        validation.check_alias(alias)


def location_of(owner: LoggedModel | ModelVersion) -> str:
    """Returns the URI by which MLflow's client reads a model's files."""
    if isinstance(owner, LoggedModel):
        return f"mlflow-artifacts:/models/{owner.pk}/artifacts"
    return owner.location or f"mlflow-artifacts:/models/v-{owner.uuid.hex}/artifacts"


def require_files(model: LoggedModel) -> None:
    if model.run:
        require_outputs(model.run, f", and with them the files of the logged model {model}")


@contextlib.contextmanager
def _copy_of(origin: Source) -> Iterator[list[NewFile]]:
    if origin.owner or origin.location or not origin.run:
        yield []
        return
    run, path = origin.run, origin.path
    outputs = unexpired_store(run)
    if not (listed := _listing(outputs, path)):
        hint = " A group's outputs are its trials'." if run.traits.has_trials else ""
        raise Refused(f"There is {f'no {path[:200]!a}' if path else 'nothing'} in the outputs of {run}.{hint}")
    changed = Conflict(f"The outputs of {run} changed while they were copied. Register them once they are written.")
    with contextlib.ExitStack() as stack:
        try:
            content = stack.enter_context(files.copied(outputs, {name: entry.path for name, entry in listed.items()}))
        except FileNotFoundError:
            if _listing(outputs, path) != listed:
                raise changed from None
            link = next((entry.path for entry in listed.values() if not _is_readable(outputs, entry)), path)
            raise Refused(f"{link!a} is a link to a folder, or to no file of the outputs of {run}.") from None
        if _listing(outputs, path) != listed:
            raise changed
        yield content


def _listing(outputs: Store, path: str) -> dict[str, Entry]:
    """Returns the files at or below a path, by the paths that they will have in a model."""
    try:
        if not path:
            return {entry.path: entry for entry in outputs.entries() if not entry.path.startswith(f"{STAGING}/")}
        below = {entry.path: entry._replace(path=f"{path}/{entry.path}") for entry in outputs.below(path).entries()}
        if below or outputs.entry(path).link is None or _is_readable(outputs, Entry(path)):
            return below or {posixpath.basename(path): outputs.entry(path)}
        return _listing_of_link(outputs, path)
    except BadPath:
        raise Refused(f"{path[:200]!a} is not a path inside the outputs.") from None
    except FileNotFoundError:
        return {}


def _listing_of_link(outputs: Store, path: str) -> dict[str, Entry]:
    """Lists the folder that a link such as `best` leads to."""
    link = outputs.entry(path)
    target = posixpath.normpath(posixpath.join(posixpath.dirname(path), str(link.link)))
    inside = () if link.leads_out or target == "." else outputs.below(target).entries()
    return {entry.path: entry._replace(path=f"{target}/{entry.path}") for entry in inside}


def _is_readable(outputs: Store, entry: Entry) -> bool:
    try:
        outputs.open(entry.path)[1].close()
    except FileNotFoundError:
        return False
    return True


def _shared(owner: LoggedModel | ModelVersion, path: str) -> list[NewFile]:
    if isinstance(owner, LoggedModel):
        require_files(owner)
        was_cut_off = owner.run and owner.run.status in (Status.FAILED, Status.STOPPED)
        if owner.status == LoggedModel.Status.FAILED or (owner.status == LoggedModel.Status.PENDING and was_cut_off):
            raise Conflict(f"The logged model {owner} failed to be saved, so its files are not whole.")
    content = files.shared(owner, path)
    if not content and not (isinstance(owner, ModelVersion) and owner.location):
        raise Refused(f"The model {owner} has {f'no {path[:200]!a}' if path else 'no files'}.")
    return content
