"""Saves, serves, lists and deletes the files of logged models, and serves those of versions."""

import posixpath
import re
from uuid import UUID

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponseBase, JsonResponse
from rest_framework.request import Request

from polyaxon.server.api.views.models import send_file
from polyaxon.server.integrations.mlflow.callers import Caller
from polyaxon.server.integrations.mlflow.messages import Body, Message
from polyaxon.server.integrations.mlflow.registry import rights
from polyaxon.server.integrations.mlflow.views import MlflowView
from polyaxon.server.registry import files, registering
from polyaxon.server.registry.models import LoggedModel

PREFIX = "models/"
ADDRESS = re.compile(r"models/(?P<owner>[^/]+)/artifacts(?:/(?P<path>.*))?", re.DOTALL)


class ModelFileView(MlflowView):
    def get(self, request: Request, address: str) -> HttpResponseBase:
        return send_file(*to_read(self.caller, address))

    def put(self, request: Request, address: str) -> JsonResponse:
        model, path = self._to_change(address)
        registering.require_files(model)
        size = Message(dict(request.headers)).integer("Content-Length")
        files.put(model, path, request._request, size)  # type: ignore[arg-type]  # DRF's needs a length
        return JsonResponse({})

    def delete(self, request: Request, address: str) -> JsonResponse:
        model, path = self._to_change(address)
        rights.require_deletion(self.caller, model)
        files.remove(model, path)
        return JsonResponse({})

    def _to_change(self, address: str) -> tuple[LoggedModel, str]:
        owner, path = to_read(self.caller, address)
        if not isinstance(owner, LoggedModel):
            raise PermissionDenied("A version's files never change. Register a new version instead.")
        return rights.logged_to_change(self.caller, owner.pk), path


def list_artifacts(caller: Caller, message: Message) -> Body:
    return {"files": _children(*to_read(caller, message.text("path")))}


def list_of_logged_model(caller: Caller, message: Message) -> Body:
    registering.require_files(model := rights.logged_to_read(caller, message.text("model_id")))
    folder = message.text("artifact_directory_path", "").rstrip("/")
    found = [file | {"path": posixpath.join(folder, file["path"])} for file in _children(model, folder)]
    return {"root_uri": registering.location_of(model), "files": found}


def to_read(caller: Caller, address: str) -> tuple[files.Owner, str]:
    """Returns the model and the path in it for an address as `location_of` gives, without its scheme."""
    if not (found := ADDRESS.fullmatch(address)) or "\0" in address:
        raise Http404(f"There is no artifact {address[:200]!a}.")
    path = "/".join(part for part in (found["path"] or "").split("/") if part not in ("", "."))
    if not re.fullmatch("v-[0-9a-f]{32}", found["owner"]):
        registering.require_files(model := rights.logged_to_read(caller, found["owner"]))
        return model, path
    if version := rights.scope_of(caller).versions.filter(uuid=UUID(found["owner"][2:])).first():
        return version, path
    raise Http404(f"There is no model version with the files {found['owner']}.")


def _children(owner: files.Owner, folder: str) -> list[Body]:
    """Lists a folder's direct children. For a file the list is empty, which is how the client knows one."""
    found = {}
    for entry in files.Reader.of(owner, folder).entries():
        if entry.path != folder:
            name, _, rest = entry.path.removeprefix(folder and f"{folder}/").partition("/")
            found[name] = {"is_dir": True} if rest else {"is_dir": False, "file_size": entry.size}
    return [{"path": name, **facts} for name, facts in found.items()]
