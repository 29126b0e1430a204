"""What MLflow's real server does not do on demand: ask for a login, stumble, lose a file, or be an older release."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import pytest

from polyaxon.client.importing import server
from polyaxon.client.importing.source import BadSource
from polyaxon.server.audit.models import Event
from polyaxon.server.experiments.models import Experiment

RUN = "a" * 32
INFO = {"run_id": RUN, "experiment_id": "1", "status": "FINISHED", "start_time": 1, "end_time": 2}
ANSWERS = {
    "mlflow/experiments/search": {"experiments": [{"experiment_id": "1", "name": "old"}]},
    "mlflow/runs/search": {
        "runs": [
            {
                "info": INFO | {"artifact_uri": f"mlflow-artifacts:/1/{RUN}/artifacts"},
                "data": {"metrics": [{"key": "loss"}]},
            }
        ]
    },
    "mlflow/metrics/get-history": {"metrics": [{"key": "loss", "value": "-Infinity", "timestamp": "5", "step": "3"}]},
    "mlflow-artifacts/artifacts": {"files": [{"path": "a #1", "file_size": 2}, {"path": "lost", "file_size": 1}]},
    f"mlflow-artifacts/artifacts/1/{RUN}/artifacts/a%20%231": {},
}


@pytest.fixture
def address(monkeypatch):
    monkeypatch.setattr(server, "PAUSES", (0,))
    stumbles = ["mlflow/runs/search"]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            route = urlsplit(self.path).path.removeprefix("/mlflow/api/2.0/")
            status = 200 if route in ANSWERS else 404
            if self.headers.get("Authorization") != f"Basic {base64.b64encode(b'me:hunter/2').decode()}":
                status = 401
            elif route in stumbles:
                status = 503
                stumbles.remove(route)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(ANSWERS.get(route, {})).encode())

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{http.server_port}/mlflow"
        http.shutdown()


def test_the_login_in_a_uri_is_used_and_kept_nowhere(client, address):
    done = client.import_mlflow(f"http://me:hunter%2F2@{address}", "ada")

    run = Experiment.objects.get()
    assert (run.metrics, [file["path"] for file in client.outputs(run.pk)]) == ({"loss": "-Infinity"}, ["a #1"])
    assert done["problems"] == [f"the file lost of run {RUN}: MLflow's server answered 404"]
    assert run.message == f"imported from http://{address}"
    assert "hunter" not in repr([done, list(Event.objects.values())])


def test_the_login_may_come_from_mlflows_variables(client, address, monkeypatch):
    with pytest.raises(BadSource, match=r"refused the login\. Set MLFLOW_TRACKING_USERNAME"):
        client.import_mlflow(f"http://{address}", "ada")

    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "me")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "hunter/2")
    assert client.import_mlflow(f"http://{address}", "ada")["runs"]["new"] == 1


def test_artifacts_that_an_old_server_left_to_its_clients_are_found_in_the_current_folder(
    client, address, monkeypatch, tmp_path
):
    (run,) = ANSWERS["mlflow/runs/search"]["runs"]
    monkeypatch.setitem(run["info"], "artifact_uri", folder := f"./mlruns/1/{RUN}/artifacts")
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "a").write_text("a")
    monkeypatch.chdir(tmp_path)

    done = client.import_mlflow(f"http://me:hunter%2F2@{address}", "ada")

    assert (done["problems"], done["files"]) == ([], 1)


def test_a_missing_certificate_is_named(client, address, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_SERVER_CERT_PATH", str(tmp_path / "ca.pem"))

    with pytest.raises(BadSource, match=r"MLFLOW_TRACKING_SERVER_CERT_PATH, .*ca\.pem, cannot be used"):
        client.import_mlflow(f"https://{address}", "ada")
