"""Reads an MLflow server through its REST API."""

import os
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from http import HTTPStatus
from typing import IO, Any

import httpx

from polyaxon.client.importing import source
from polyaxon.client.importing.source import BadSource, Complain, Item, Model, Point, Unreadable
from polyaxon.client.reaching import tls_context
from polyaxon.client.transport import Json

PAUSES = (1, 2, 4, 8)
PASSING = (429, 502, 503, 504)
MODEL_STATUSES = {"LOGGED_MODEL_READY": "READY", "LOGGED_MODEL_UPLOAD_FAILED": "FAILED"}


class NotServed(Unreadable):
    """The server has no such route or thing."""


class Api:
    """An MLflow server. It logs in with what the URI holds, or else with the variables of MLflow's own client."""

    def __init__(self, uri: str) -> None:
        self._uri, self._pauses = uri, tuple[int, ...]()  # a server that has never answered gets no patience
        try:
            url = httpx.URL(uri)
        except httpx.InvalidURL:
            url = httpx.URL()
        self.url = source.without_credentials(uri).rstrip("/")
        if not url.host or url.host != httpx.URL(self.url).host:
            raise BadSource(f"{self.url} is not a server's URL. In a password, write / as %2F, ? as %3F and # as %23.")
        names = ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN")
        user, password, token = (os.environ.get(name, "") for name in names)
        tls = url.scheme == "https" and tls_context()
        if tls and (authority := os.environ.get("MLFLOW_TRACKING_SERVER_CERT_PATH")):
            try:
                tls.load_verify_locations(authority)
            except OSError as error:
                raise BadSource(f"MLFLOW_TRACKING_SERVER_CERT_PATH, {authority}, cannot be used: {error}") from None
        self._http = httpx.Client(
            auth=(url.username or user, url.password or password) if url.username or user else None,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(300, connect=10),
            verify=tls,
            trust_env=url.host not in ("127.0.0.1", "localhost", "::1"),
        )

    def get(self, route: str, **query: Any) -> Json:
        return self._json("GET", route, params=query)

    def pages(self, method: str, route: str, field: str, **given: Any) -> Iterator[Json]:
        while True:
            page = self._json(method, route, **{"params" if method == "GET" else "json": given})
            yield from page.get(field, [])
            if not page.get("next_page_token"):
                return
            given["page_token"] = page["next_page_token"]

    def download(self, route: str, file: IO[bytes]) -> None:
        self._send("GET", route, file)

    def close(self) -> None:
        self._http.close()

    def _json(self, method: str, route: str, **options: Any) -> Json:
        response = self._send(method, route, **options)
        try:
            return dict(response.json())
        except (ValueError, TypeError):
            raise BadSource(f"What answers at {self.url} is not an MLflow server.") from None

    def _send(self, method: str, route: str, file: IO[bytes] | None = None, **options: Any) -> httpx.Response:
        """Raises Unreadable if it refuses this one thing, and BadSource if it stays away or refuses the login."""
        for pause in (*self._pauses, 0):
            try:
                with self._http.stream(method, f"{self.url}/api/2.0/{route}", **options) as response:
                    if file and response.is_success:
                        file.truncate(file.seek(0))
                        file.writelines(response.iter_bytes())
                    else:
                        response.read()
                if response.status_code not in PASSING:
                    self._pauses = PAUSES
                    return self._checked(response)
                why = f"it answered {response.status_code}"
            except httpx.TransportError as error:
                why = source.without_secrets(error, self._uri)
            time.sleep(pause)
        raise BadSource(f"{self.url} cannot be reached: {why}")

    def _checked(self, response: httpx.Response) -> httpx.Response:
        if response.is_success:
            return response
        if response.status_code == HTTPStatus.UNAUTHORIZED:
            variables = "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN"
            raise BadSource(f"{self.url} refused the login. Set {variables}.")
        is_json = "json" in response.headers.get("Content-Type", "")
        why = source.without_secrets(f"{response.status_code} {response.text[:300] * is_json}".strip(), self._uri)
        is_absent = response.status_code == HTTPStatus.NOT_FOUND or "FEATURE_DISABLED" in why
        raise (NotServed if is_absent else Unreadable)(f"MLflow's server answered {why}")


class ServerSource:
    def __init__(self, api: Api, complain: Complain) -> None:
        self._api, self._complain = api, complain

    def experiments(self) -> list[Json]:
        found = self._api.pages("POST", "mlflow/experiments/search", "experiments", view_type="ALL", max_results=1000)
        try:
            return [source.experiment_record(one["experiment_id"], one, _pairs(one, "tags")) for one in found][::-1]
        except Unreadable as error:
            raise BadSource(f"{self._api.url} lists no experiments, as MLflow does since 1.28: {error}") from None

    def count_runs(self, experiments: Collection[str]) -> None:
        return None

    def runs(self, experiments: Collection[str]) -> Iterator[Item]:
        wanted = {"experiment_ids": list(experiments), "run_view_type": "ALL", "max_results": 200}
        order = ["attributes.start_time ASC"]  # so that runs which begin meanwhile shift no page
        for run in self._api.pages("POST", "mlflow/runs/search", "runs", order_by=order, **wanted):
            run_id = run["info"]["run_id"]
            try:
                # Since MLflow 3, a run may have models as inputs, which a search leaves out.
                yield _run(self._api.get("mlflow/runs/get", run_id=run_id)["run"] if "outputs" in run else run)
            except Unreadable as error:
                self._complain(f"run {run_id}", error)

    def histories(self, runs: Sequence[Item]) -> Iterator[tuple[str, str, Iterable[Point]]]:
        for run in runs:
            for name in run.handle:
                wanted = {"run_id": run.record["id"], "metric_key": name, "max_results": 25_000}
                found = self._api.pages("GET", "mlflow/metrics/get-history", "metrics", **wanted)
                yield run.record["id"], name, ((step, value, time / 1000) for value, step, time in map(_point, found))

    def logged_models(self, experiments: Collection[str]) -> Iterator[Item]:
        wanted = {"experiment_ids": list(experiments), "order_by": [{"field_name": "creation_time", "ascending": True}]}
        for model in _unless_absent(self._api.pages("POST", "mlflow/logged-models/search", "models", **wanted)):
            info, data = model["info"], model.get("data", {})
            status = MODEL_STATUSES.get(info.get("status"), "PENDING")
            item = source.logged_model_item(info, status, _pairs(data, "params"), _pairs(info, "tags"))
            item.handle = data.get("metrics", [])
            yield item

    def model_points(self, model: Item) -> Iterator[list[Any]]:
        for one in (one for one in model.handle if one.get("run_id")):
            yield [one["run_id"], one["key"], *_point(one), one.get("dataset_name", ""), one.get("dataset_digest", "")]

    def models(self) -> list[Model]:
        def search(what: str) -> Iterator[Json]:
            return _unless_absent(self._api.pages("GET", f"mlflow/{what}/search", what.replace("-", "_")))

        versions = defaultdict(list)
        for facts in search("model-versions"):
            item = source.version_item(facts, _pairs(facts, "tags"))
            if item.artifacts.startswith("models:"):
                named = {key: facts[key] for key in ("name", "version")}
                item.artifacts = self._api.get("mlflow/model-versions/get-download-uri", **named)["artifact_uri"]
            versions[facts["name"]].append(item)
        return [
            source.model_of(facts, _pairs(facts, "tags"), _aliases(facts), versions[facts["name"]])
            for facts in search("registered-models")
        ]

    def artifacts_of(self, run_id: str) -> str:
        return str(self._api.get("mlflow/runs/get", run_id=run_id)["run"]["info"].get("artifact_uri", ""))

    def close(self) -> None:
        self._api.close()


def _run(run: Json) -> Item:
    info, data, inputs = run["info"], run.get("data", {}), run.get("inputs", {})
    outputs = run.get("outputs", {}).get("model_outputs", [])
    record = source.run_record(
        *(info["run_id"], info, info.get("run_name"), _pairs(data, "tags")),
        params=_pairs(data, "params"),
        datasets=[
            source.dataset_record(one["dataset"], _pairs(one, "tags")) for one in inputs.get("dataset_inputs", [])
        ],
        links=[
            *(source.link_record(one["model_id"], is_output=False) for one in inputs.get("model_inputs", [])),
            *(source.link_record(one["model_id"], is_output=True, step=one.get("step")) for one in outputs),
        ],
    )
    names = sorted({metric["key"] for metric in data.get("metrics", [])})
    return Item(record, info.get("artifact_uri", ""), info["experiment_id"], names)


def _point(metric: Json) -> tuple[float, int, int]:
    return float(metric.get("value", 0)), int(metric.get("step", 0)), int(metric.get("timestamp", 0))


def _pairs(owner: Json, field: str) -> dict[str, str]:
    return {pair["key"]: pair.get("value", "") for pair in owner.get(field, [])}


def _aliases(model: Json) -> dict[str, int]:
    return {one["alias"]: int(one["version"]) for one in model.get("aliases", [])}


def _unless_absent(found: Iterator[Json]) -> Iterator[Json]:
    """Yields nothing from an older server, which has no logged models, or from one without a registry."""
    try:
        yield from found
    except NotServed:
        return
