"""One function for each call. The shapes are MLflow's, so no serializer describes them and our schema omits them."""

import json
import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import pydantic_core
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from rest_framework.exceptions import Throttled
from rest_framework.request import Request

from polyaxon.server.api.authentication import BrowserSession, HasToken, user_of
from polyaxon.server.api.downloads import DownloadView
from polyaxon.server.core.errors import Refused
from polyaxon.server.core.ids import id_in
from polyaxon.server.integrations.mlflow import artifacts, errors, projects, reading, writing
from polyaxon.server.integrations.mlflow.callers import Caller, CallerToken
from polyaxon.server.integrations.mlflow.writing import Batch
from polyaxon.server.metrics import points
from polyaxon.server.metrics.logged_data import storable
from polyaxon.server.projects.models import Role


@dataclass(frozen=True)
class Message:
    """A request's fields. It is Protocol Buffers' JSON, in which a whole number may come as text."""

    fields: dict[str, Any]
    body: bytes = b""

    @classmethod
    def of(cls, request: HttpRequest) -> Self:
        if request.method == "GET":
            return cls(request.GET.dict())
        try:
            fields = _decoded(request.body)
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise Refused("The request's body is not a JSON object.")
        return cls(fields, request.body)

    @property
    def run_id(self) -> str:
        return self.text("run_id", "") or self.text("run_uuid", "") or self.text("run_id")

    def text(self, name: str, default: str | None = None) -> str:
        """Returns a text field, without what a database cannot store. It is required unless it has a default."""
        value = self.fields.get(name)
        if not isinstance(value := default if value is None else value, str):
            raise Refused(f"{name} is missing, or is not text.")
        return str(storable(value))

    def count(self, name: str, default: int) -> int:
        if (number := id_in(self.text(name, "") or str(default))) is None:
            raise Refused(f"{name} is not a whole number.")
        return number

    def objects(self, name: str) -> list[dict[str, Any]]:
        found = self.fields.get(name) or []
        if not (isinstance(found, list) and all(isinstance(inner, dict) for inner in found)):
            raise Refused(f"{name} is not a list of objects.")
        return found

    def pair(self) -> dict[str, str]:
        return {self.text("key"): self.text("value", "")}

    def pairs(self, name: str) -> dict[str, str]:
        return {key: value for inner in self.objects(name) for key, value in Message(inner).pair().items()}


Body = dict[str, Any]

DATASET_FIELDS = ("name", "digest", "source_type", "source", "schema", "profile")


Call = Callable[[Caller, Message], Body]


class MlflowView(DownloadView):
    authentication_classes = [CallerToken, BrowserSession]
    permission_classes = [HasToken]
    schema = None

    @property
    def caller(self) -> Caller:
        return self.request.auth if isinstance(self.request.auth, Caller) else Caller(user_of(self.request))

    def handle_exception(self, exc: Exception) -> Any:
        if isinstance(exc, Throttled):
            wait = str(exc.wait)  # type: ignore[attr-defined]  # the stubs lack it
            return errors.failure(429, "REQUEST_LIMIT_EXCEEDED", exc, {"Retry-After": wait})
        return errors.error_response(exc)


class CallView(MlflowView):
    call: Call | None = None

    def get(self, request: Request) -> JsonResponse:
        assert self.call
        return JsonResponse(self.call(self.caller, Message.of(request._request)))

    post = get


class HistoryView(MlflowView):
    def get(self, request: Request) -> HttpResponse:
        """Returns a page of a metric's history; without max_results all of it, as older clients expect."""
        message = Message.of(request._request)
        run, name = self.caller.find_run(message.run_id, "outputs"), message.text("metric_key")
        start, most = message.count("page_token", 0), message.count("max_results", 0) or 10**18
        page = reading.history(run, self.caller.job_in(run), name, start, most)
        return HttpResponse(points.encoded(page), content_type="application/json")


class ArtifactView(MlflowView):
    def get(self, request: Request, run_id: str, path: str) -> HttpResponseBase:
        return artifacts.send(self.caller.find_run(run_id), path)

    def put(self, request: Request, run_id: str, path: str) -> JsonResponse:
        run = self.caller.find_run(run_id, role=Role.MEMBER)
        size = Message(dict(request.headers)).count("Content-Length", 0)
        artifacts.save(self.caller, run, path, request._request, size)  # type: ignore[arg-type]  # DRF's needs a length
        return JsonResponse({})


def get_experiment(caller: Caller, message: Message) -> Body:
    return {"experiment": reading.experiment(projects.by_id(caller, message.text("experiment_id")))}


def get_experiment_by_name(caller: Caller, message: Message) -> Body:
    return {"experiment": reading.experiment(projects.by_name(caller, message.text("experiment_name")))}


def create_experiment(caller: Caller, message: Message) -> Body:
    return {"experiment_id": str(projects.create(caller, message.text("name")).pk)}


def create_run(caller: Caller, message: Message) -> Body:
    experiment_id = message.text("experiment_id", projects.DEFAULT_ID)
    run = writing.create_run(caller, experiment_id, message.text("run_name", ""), message.pairs("tags"))
    run.refresh_from_db()
    return {"run": reading.whole_run(run)}


def get_run(caller: Caller, message: Message) -> Body:
    return {"run": reading.whole_run(caller.find_run(message.run_id))}


def update_run(caller: Caller, message: Message) -> Body:
    run = caller.find_run(message.run_id, role=Role.MEMBER)
    writing.update_run(caller, run, message.text("run_name", ""), message.text("status", ""))
    run.refresh_from_db()
    return {"run_info": reading.run_info(run)}


def log_batch(caller: Caller, message: Message) -> Body:
    batch = Batch(message.objects("metrics"), message.pairs("params"), message.pairs("tags"), request=message.body)
    return _store(caller, message, batch)


def log_metric(caller: Caller, message: Message) -> Body:
    return _store(caller, message, Batch([message.fields], request=message.body))


def log_parameter(caller: Caller, message: Message) -> Body:
    return _store(caller, message, Batch(params=message.pair()))


def set_tag(caller: Caller, message: Message) -> Body:
    return _store(caller, message, Batch(tags=message.pair()))


def delete_tag(caller: Caller, message: Message) -> Body:
    return _store(caller, message, Batch(deleted_tags=[message.text("key")]))


def log_inputs(caller: Caller, message: Message) -> Body:
    return _store(caller, message, Batch(datasets=[_dataset(Message(one)) for one in message.objects("datasets")]))


def list_run_artifacts(caller: Caller, message: Message) -> Body:
    run, folder = caller.find_run(message.run_id), message.text("path", "").rstrip("/")
    files = [file | {"path": posixpath.join(folder, file["path"])} for file in artifacts.listing(run, folder)]
    return {"root_uri": reading.artifact_uri(run), "files": files}


def list_artifacts(caller: Caller, message: Message) -> Body:
    run_id, _, folder = message.text("path").rstrip("/").partition("/")
    return {"files": artifacts.listing(caller.find_run(run_id), folder)}


def _store(caller: Caller, message: Message, batch: Batch) -> Body:
    run = caller.find_run(message.run_id, "uuid", "attempt", role=Role.MEMBER)
    writing.store(run, caller.job_in(run), batch)
    return {}


def _dataset(given: Message) -> Body:
    dataset = given.fields.get("dataset")
    facts = Message(dataset if isinstance(dataset, dict) else {})
    return {
        "dataset": {"name": facts.text("name")} | {n: facts.text(n) for n in DATASET_FIELDS if n in facts.fields},
        "tags": [{"key": key, "value": value} for key, value in given.pairs("tags").items()],
    }


def _decoded(body: bytes) -> Any:
    try:
        return pydantic_core.from_json(body, cache_strings="keys")
    except ValueError:  # it is the quicker, but takes no half of a character
        return json.loads(body)
