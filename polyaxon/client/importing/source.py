"""What every source gives. Records have the shapes of `server/transfer/importing/records.py`."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol
from urllib.parse import unquote

from polyaxon.client.transport import Json

NAME_TAG, PROMPT_TAG = "mlflow.runName", "mlflow.prompt.is_prompt"
DELETED_STAGE = "Deleted_Internal"
MODEL_STATUSES = {2: "READY", 3: "FAILED"}
CREDENTIALS = re.compile(r"(?<=://).*@|\?.*", re.DOTALL)

Point = tuple[int, float, float]
"""Step, value, and seconds since 1970."""
Complain = Callable[[str, object], None]
"""A callback that is given what could not be imported, and why."""


class BadSource(ValueError):
    """The URI names nothing that can be read as MLflow's history."""


class Unreadable(Exception):
    """One part of the source cannot be read. The rest may be."""


@dataclass
class Item:
    """A run, a logged model or a version."""

    record: Json
    artifacts: str = ""
    """The URI of its files."""
    experiment: str = ""
    """The id of its experiment in the source."""
    handle: Any = None
    """What its source needs to read its points."""


@dataclass
class Model:
    record: Json
    versions: list[Item] = field(default_factory=list)


class Source(Protocol):
    def experiments(self) -> list[Json]: ...

    def count_runs(self, experiments: Collection[str]) -> int | None: ...

    def runs(self, experiments: Collection[str]) -> Iterator[Item]:
        """Yields the runs, deleted or not, oldest first."""

    def histories(self, runs: Sequence[Item]) -> Iterator[tuple[str, str, Iterable[Point]]]:
        """Yields a run's id, a metric's name and its points, which are in the same order at each reading."""

    def logged_models(self, experiments: Collection[str]) -> Iterator[Item]: ...

    def model_points(self, model: Item) -> Iterator[list[Any]]: ...

    def models(self) -> list[Model]: ...

    def artifacts_of(self, run_id: str) -> str:
        """Returns the URI of a run's artifacts. Raises Unreadable if there is no such run."""

    def close(self) -> None: ...


def without_credentials(uri: str) -> str:
    """Drops the login, and the query, which may have a password too. A password may hold any character."""
    return CREDENTIALS.sub("", uri) if "://" in uri else uri


def without_secrets(text: object, uri: str) -> str:
    """Hides the URI's password in a message of a library's."""
    login = re.search(r"://[^:/]*:(.*)@", uri, re.DOTALL)
    secrets = [login[1] if login else "", *re.findall(r"(?i)[?&;](?:password|pwd|passwd)=([^&;]*)", uri)]
    message = str(text)
    for secret in sorted({form for one in secrets for form in (one, unquote(one)) if form}, key=len, reverse=True):
        message = message.replace(secret, "***")
    return message


def experiment_record(key: object, facts: Any, tags: dict[str, str]) -> Json:
    """Takes MLflow's own names, which are the same in a folder, a database and a server's answers."""
    return {
        "id": str(key),
        "name": in_workspace(facts),
        "deleted": facts.get("lifecycle_stage") == "deleted",
        "created_at": facts.get("creation_time"),
        "updated_at": facts.get("last_update_time"),
        "tags": tags,
    }


def run_record(run_id: str, facts: Any, name: object, tags: dict[str, str], **parts: Any) -> Json:
    return {
        "id": run_id,
        "name": str(name or tags.get(NAME_TAG, "")),
        "user": str(facts.get("user_id") or ""),
        "status": facts.get("status"),
        "started_at": facts.get("start_time") or 0,
        "ended_at": facts.get("end_time"),
        "deleted": facts.get("lifecycle_stage") == "deleted",
        "tags": tags,
        **parts,
    }


def dataset_record(facts: Any, tags: dict[str, str]) -> Json:
    details = {name: str(facts[name]) for name in ("source_type", "source", "schema", "profile") if facts.get(name)}
    return {"name": str(facts["name"]), "digest": str(facts["digest"]), "details": details, "tags": tags}


def link_record(model_id: str, *, is_output: bool, step: int | None = 0) -> Json:
    return {"model_id": model_id, "is_output": is_output, "step": int(step or 0)}


def logged_model_item(facts: Any, status: str, params: dict[str, str], tags: dict[str, str]) -> Item:
    record = {
        "id": facts["model_id"],
        "name": str(facts["name"]),
        "run_id": _run_id(facts.get("source_run_id")),
        "model_type": facts.get("model_type") or "",
        "status": status,
        "deleted": facts.get("lifecycle_stage") == "deleted",
        **_dates(facts),
        "params": params,
        "tags": tags,
    }
    uri = facts.get("artifact_location") or facts.get("artifact_uri") or ""
    return Item(record, uri, str(facts["experiment_id"]))


def model_of(facts: Any, tags: dict[str, str], aliases: dict[str, int], versions: list[Item]) -> Model:
    """Leaves out the versions that are deleted, whose numbers stay taken."""
    record = {"name": in_workspace(facts), "description": facts.get("description") or "", **_dates(facts)}
    last_number = max((version.record["number"] for version in versions), default=0)
    kept = [version for version in versions if version.record["stage"] != DELETED_STAGE]
    return Model(
        record | {"tags": tags, "aliases": aliases, "last_number": last_number},
        sorted(kept, key=lambda version: version.record["number"]),
    )


def version_item(facts: Any, tags: dict[str, str]) -> Item:
    record = {
        "number": int(facts["version"]),
        "description": facts.get("description") or "",
        "stage": facts.get("current_stage") or "None",
        "source": without_credentials(facts.get("source") or ""),
        "run_id": _run_id(facts.get("run_id")),
        "run_link": facts.get("run_link") or "",
        **_dates(facts),
        "tags": tags,
    }
    return Item(record, facts.get("storage_location") or facts.get("source") or "")


def in_workspace(facts: Any) -> str:
    """Returns a name that is unique in a database with several workspaces."""
    workspace = facts.get("workspace") or "default"
    return str(facts["name"]) if workspace == "default" else f"{workspace}.{facts['name']}"


def _dates(facts: Any) -> Json:
    def first(*names: str) -> int:
        return int(next(filter(None, map(facts.get, names)), 0))

    created_at = first("creation_timestamp", "creation_timestamp_ms", "creation_time")
    updated_at = first("last_updated_timestamp", "last_updated_timestamp_ms", "last_updated_time")
    return {"created_at": created_at, "updated_at": updated_at or created_at}


def _run_id(text: object) -> str | None:
    """The registry takes any text as a run's id."""
    return str(text) if re.fullmatch("[0-9a-f]{32}", str(text)) else None
