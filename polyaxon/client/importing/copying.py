"""Copies the files of runs, logged models and versions, but for those that are here already."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from http import HTTPStatus

from polyaxon.agent.files.folder import Entry
from polyaxon.client.importing.artifacts import OutOfReach, Places, Tree
from polyaxon.client.importing.report import Report
from polyaxon.client.importing.sending import Target, Upload
from polyaxon.client.importing.source import Item, Unreadable, without_credentials
from polyaxon.client.transport import ApiError, Json

PART_BYTES, PART_FILES = 256 << 20, 500
"""At most so much is sent again after a break, besides one larger file."""
ARTIFACT_TAGS = ("mlflow.loggedArtifacts", "mlflow.loggedImages", "mlflow.log-model.history")


class Copier:
    def __init__(self, target: Target, places: Places, report: Report) -> None:
        self._target, self._places, self._report = target, places, report
        self._named: set[str] = set()

    def of_run(self, run: Item, answer: Json, last_point: float) -> None:
        record, what = run.record, f"run {run.record['id']}"
        # Where files have no times, one of the same size is taken to have changed if its run has gone on.
        is_open = record["status"] == "RUNNING"
        last_active = time.time() if is_open else max(last_point, (record["ended_at"] or record["started_at"]) / 1000)
        with self._naming(f"the artifacts of {what}"):
            tree = self._places.find(run.artifacts) if run.artifacts else None
            entries = [one._replace(modified=one.modified or last_active) for one in tree.entries()] if tree else []
            if not (tree and entries):
                if not record["deleted"] and _must_have_artifacts(record):
                    raise _missing(run.artifacts)
                return
            stored = {} if answer["outcome"] == "new" else self._target.stored_outputs(answer["id"])
            new = [entry for entry in entries if _is_news(entry, stored.get(entry.path))]
            if new and answer["outcome"] == "same":
                self._target.records("deliveries", [{"id": record["id"]}])
            post = partial(self._target.archive, f"experiments/{answer['id']}/outputs/", {"job": "master-0"})
            self._send(what, tree, new, post)

    def of_logged_model(self, model: Item, stored: Mapping[str, int]) -> bool:
        """Says whether all of its files are here now."""
        what, before = f"logged model {model.record['id']}", self._report.problem_count
        with self._naming(f"the files of {what}"):
            tree = self._places.find(model.artifacts)
            if not (tree and (entries := list(tree.entries()))):
                if model.record["status"] == "READY" and model.record["tags"].get("mlflow.model.isExternal") is None:
                    raise _missing(model.artifacts)
                return False
            new = [entry for entry in entries if stored.get(entry.path) != entry.size]
            self._send(what, tree, new, self._post_of(model.record["id"]))
            return self._report.problem_count == before
        return False

    def of_version(self, what: str, pk: int, find_uri: Callable[[], str]) -> None:
        """Sends all files in one request, since a version never has only some."""
        with self._naming(f"the files of {what}"):
            tree = self._places.find(uri := find_uri())
            if not (tree and (entries := list(tree.entries()))):
                raise _missing(uri)
            self._upload(what, Upload(tree, entries, is_all_or_nothing=True), self._post_of(pk))

    def _post_of(self, model: int | str) -> Callable[..., None]:
        return partial(self._target.archive, self._target.route(f"files/{model}"), self._target.query)

    def _send(self, what: str, tree: Tree, entries: list[Entry], post: Callable[..., None]) -> None:
        part, size = list[Entry](), 0
        for entry in entries:
            if part and (size + entry.size > PART_BYTES or len(part) == PART_FILES):
                self._upload(what, Upload(tree, part), post)
                part, size = [], 0
            part.append(entry)
            size += entry.size
        if part:
            self._upload(what, Upload(tree, part), post)

    def _upload(self, what: str, upload: Upload, post: Callable[..., None]) -> None:
        try:
            upload.send(post)
        except ApiError as error:
            if error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.INSUFFICIENT_STORAGE):
                raise
            self._report.complain(
                f"the file {upload.entries[0].path}{' and others' * (len(upload.entries) > 1)} of {what}", error
            )
            return
        for path, why in upload.failed.items():
            self._report.complain(f"the file {path} of {what}", why)
        if not (upload.failed and upload.is_all_or_nothing):
            sizes = [entry.size for entry in upload.entries if entry.path not in upload.failed]
            self._report.files += len(sizes)
            self._report.bytes += sum(sizes)
            self._report.advance(0)

    @contextmanager
    def _naming(self, what: str) -> Iterator[None]:
        try:
            yield
        except OutOfReach as error:
            if str(error) not in self._named:  # once, and not for each of thousands of runs
                self._named.add(str(error))
                self._report.complain("", error)
        except (Unreadable, OSError) as error:
            self._report.complain(what, error)


def _is_news(entry: Entry, stored: Json | None) -> bool:
    """Says whether the source's file is missing here, or has changed since the one here was written."""
    if not stored:
        return True
    newer_by = entry.modified - datetime.fromisoformat(stored["modified_at"]).timestamp()
    return newer_by > 0.001 or (entry.size != stored["size"] and newer_by > -0.001)


def _must_have_artifacts(run: Json) -> bool:
    has_models_elsewhere = any(link["is_output"] for link in run["links"])  # MLflow 3 keeps them apart from the run
    return any(tag in run["tags"] for tag in ARTIFACT_TAGS[: -1 if has_models_elsewhere else None])


def _missing(uri: str) -> Unreadable:
    return Unreadable(f"there is nothing at {without_credentials(uri)}")
