"""Saves, serves and lists a run's artifacts, which are its outputs."""

import contextlib
import posixpath
import time
from typing import IO, Any

from django.http import Http404, StreamingHttpResponse
from rest_framework.exceptions import PermissionDenied

from polyaxon.agent.files.archive import is_too_long, too_long
from polyaxon.agent.files.folder import BadPath, Entry, parts_of
from polyaxon.server.api.downloads import download_file
from polyaxon.server.artifacts import saving
from polyaxon.server.artifacts.outputs import unexpired_store
from polyaxon.server.core.errors import Conflict, Refused
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.integrations.mlflow.callers import Caller


def save(caller: Caller, run: Experiment, path: str, content: IO[bytes], size: int) -> None:
    if not caller.own_run and run.traits.is_managed:
        raise PermissionDenied("Only an experiment's own jobs write its outputs.")
    if is_too_long(path):
        raise Refused(f"The artifact was not saved: {too_long(path)}.")
    try:
        parts_of(path)
        is_folder = next(unexpired_store(run).below(path).entries(), None)
    except BadPath as error:
        raise Refused(f"The artifact was not saved: {error}.") from None
    if is_folder:
        raise Conflict(f"The artifact was not saved: {path!a} is a folder.")
    names = [replica.name for replica in run.plan.replicas] if run.traits.is_managed else [caller.job_in(run)]
    writer = saving.Writer(run, caller.job_in(run), names[0], is_alone=len(names) == 1)
    writer.write(Entry(path, size, time.time()), content)


def send(run: Experiment, path: str) -> StreamingHttpResponse:
    try:
        entry, content = unexpired_store(run).open(path)
    except FileNotFoundError:
        raise Http404(f"There is no artifact {path!a}.") from None
    return download_file(content, entry.size, "application/octet-stream", posixpath.basename(path))


def listing(run: Experiment, folder: str) -> list[dict[str, Any]]:
    """Lists a folder's direct children. For a file the list is empty, which is how the client knows one."""
    outputs, found = unexpired_store(run), dict[str, dict[str, Any]]()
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
