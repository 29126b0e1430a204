"""Saves, serves, lists and deletes a run's artifacts, which are its outputs."""

import contextlib
import posixpath
import time
from typing import IO, Any

from django.http import Http404, HttpResponseBase, JsonResponse, StreamingHttpResponse
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request

from polyaxon.agent.files import store
from polyaxon.agent.files.archive import is_too_long, too_long
from polyaxon.agent.files.folder import BadPath, Entry, parts_of
from polyaxon.server.api.downloads import download_file
from polyaxon.server.artifacts import saving
from polyaxon.server.artifacts.outputs import is_in_sight, unexpired_store
from polyaxon.server.core.errors import Conflict, Refused
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.integrations.mlflow import contributions, first_files, first_runs, inherited_runs, reading
from polyaxon.server.integrations.mlflow.callers import Caller, Run
from polyaxon.server.integrations.mlflow.messages import Body, Message
from polyaxon.server.integrations.mlflow.registry import artifacts as model_artifacts
from polyaxon.server.integrations.mlflow.views import MlflowView
from polyaxon.server.projects.models import Role


class ArtifactView(MlflowView):
    def get(self, request: Request, run_id: str, path: str) -> HttpResponseBase:
        earliest, *later = (run.row for run in _holders(self.caller, run_id))
        return send(next((run for run in reversed(later) if store.has(unexpired_store(run), path)), earliest), path)

    def put(self, request: Request, run_id: str, path: str) -> JsonResponse:
        run = self.caller.locate(run_id, role=Role.MEMBER)
        size = Message(dict(request.headers)).count("Content-Length", 0)
        save(self.caller, run, path, request._request, size)  # type: ignore[arg-type]  # DRF's needs a length
        return JsonResponse({})

    def delete(self, request: Request, run_id: str, path: str = "") -> JsonResponse:
        remove(self.caller, self.caller.locate(run_id, role=Role.MEMBER), path.rstrip("/"))
        return JsonResponse({})


def list_run_artifacts(caller: Caller, message: Message) -> Body:
    run_id, folder = message.run_id, message.text("path", "").rstrip("/")
    files = [file | {"path": posixpath.join(folder, file["path"])} for file in _all_files(caller, run_id, folder)]
    return {"root_uri": reading.artifact_uri(run_id), "files": files}


def list_artifacts(caller: Caller, message: Message) -> Body:
    if message.text("path").startswith(model_artifacts.PREFIX):
        return model_artifacts.list_artifacts(caller, message)
    run_id, _, folder = message.text("path").rstrip("/").partition("/")
    return {"files": _all_files(caller, run_id, folder)}


def save(caller: Caller, run: Run, path: str, content: IO[bytes], size: int) -> None:
    if run.first and caller.own_run and _has_no_place(run):  # a child's outputs are in the server's own storage
        first_runs.split_off(run.row, [run.first.pk])
        run = caller.locate(run.id, role=Role.MEMBER)
    writer = _writer(caller, run.row)
    if is_too_long(path):
        raise Refused(f"The artifact was not saved: {too_long(path)}.")
    try:
        parts_of(path)
        is_folder = next(unexpired_store(run.row).below(path).entries(), None)
    except BadPath as error:
        raise Refused(f"The artifact was not saved: {error}.") from None
    if is_folder:
        raise Conflict(f"The artifact was not saved: {path!a} is a folder.")
    if run.first and run.is_guest:
        first_files.save(run.row, run.first, writer, Entry(path, size, time.time()), content)
    else:
        writer.write(Entry(path, size, time.time()), content)


def remove(caller: Caller, run: Run, path: str) -> None:
    """Deletes a file or a folder. Of a job's outputs, a script's first run deletes only what it has logged itself."""
    writer, outputs = _writer(caller, run.row), unexpired_store(run.row)
    try:
        inside = [posixpath.join(path, entry.path) for entry in (outputs.below(path) if path else outputs).entries()]
    except BadPath as error:
        raise Refused(f"{error}.") from None
    paths = inside or ([path] if path and store.has(outputs, path) else [])
    if run.first and run.is_guest:
        paths = sorted(contributions.of(run.first, contributions.Part.FILE).keys() & paths)
    for one in paths:
        writer.write(Entry(one), None)
        if run.first and run.is_guest:
            first_files.forget(run.row, run.first, one)


def send(run: Experiment, path: str) -> StreamingHttpResponse:
    try:
        entry, content = unexpired_store(run).open(path)
    except FileNotFoundError:
        raise Http404(f"There is no artifact {path!a}.") from None
    return download_file(content, entry.size, "application/octet-stream", posixpath.basename(path))


def listing(run: Run, folder: str) -> list[dict[str, Any]]:
    """Lists a folder's direct children. For a file the list is empty, which is how the client knows one."""
    if _has_no_place(run):
        return []
    outputs, found = unexpired_store(run.row), dict[str, dict[str, Any]]()
    try:
        entries = (outputs.below(folder) if folder else outputs).entries()
    except BadPath as error:
        raise Refused(f"{error}.") from None
    for entry in entries:
        name, _, rest = entry.path.partition("/")
        if rest or entry.link is None:
            found[name] = {"is_dir": True} if rest else {"is_dir": False, "file_size": entry.size}
        else:
            with contextlib.suppress(FileNotFoundError):  # the client would fail on a link that it cannot download
                target, content = outputs.open(posixpath.join(folder, name))
                content.close()
                found[name] = {"is_dir": False, "file_size": target.size}
    return [{"path": name, **facts} for name, facts in found.items() if name.isprintable()]


def _holders(caller: Caller, run_id: str) -> list[Run]:
    run = caller.locate(run_id)
    rows = inherited_runs.holders(run.row, caller.own_run) if caller.own_run else [run.row]
    return [run if row == run.row else Run(run_id, row) for row in rows]


def _all_files(caller: Caller, run_id: str, folder: str) -> list[dict[str, Any]]:
    return list({file["path"]: file for run in _holders(caller, run_id) for file in listing(run, folder)}.values())


def _has_no_place(run: Run) -> bool:
    """Says whether it is a first run whose job has its outputs on a volume that the server cannot see."""
    return run.is_guest and not is_in_sight(run.row.outputs)


def _writer(caller: Caller, run: Experiment) -> saving.Writer:
    if not caller.own_run and run.traits.is_managed:
        raise PermissionDenied("Only an experiment's own jobs write its outputs.")
    names = [replica.name for replica in run.plan.replicas] if run.traits.is_managed else [caller.job_in(run)]
    return saving.Writer(run, caller.job_in(run), names[0], is_alone=len(names) == 1)
