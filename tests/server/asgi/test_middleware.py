"""The limits on a request's size, through a real HTTP server."""

import contextlib
import hashlib
import io
import json
import os
import socket
import tarfile
import tempfile
from http.client import HTTPResponse
from pathlib import Path

import httpx
import pytest
from django.core.asgi import get_asgi_application
from django.test import Client

from polyaxon.agent.files.folder import Folder
from polyaxon.agent.server import Server, TooLarge, send_outputs
from polyaxon.server.accounts.models import User
from polyaxon.server.accounts.tokens import issue_token
from polyaxon.server.artifacts import snapshots
from polyaxon.server.artifacts.outputs import store_of
from polyaxon.server.asgi.middleware import BodyLimits
from polyaxon.server.experiments import external
from polyaxon.server.experiments.gangs import job_token
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.services.proxy import ServiceProxy
from tests.rig.waiting import wait_until
from tests.server.services.test_proxy import listen_on
from tests.support.apps import StandIn, serving

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.django_db(transaction=True)]

MIB, UPLOAD, CODE = 1 << 20, 20_000_000, 3_000_000
OVER = "The request is over the server's limit of "
OVER_UPLOAD = f"{OVER}20 MB for an upload (POLYAXON_MAX_UPLOAD_SIZE)."
ARTIFACT = "/api/2.0/mlflow-artifacts/artifacts/{uuid}/model"


@pytest.fixture(scope="module")
def rig():
    application = BodyLimits(proxy := ServiceProxy(get_asgi_application()))
    with serving(proxy, stand_in := StandIn(), application) as port:
        yield stand_in, port


@pytest.fixture(autouse=True)
def limits(settings):
    settings.MAX_UPLOAD_BYTES, settings.MAX_CODE_BYTES = UPLOAD, CODE
    settings.APP_DOMAIN, settings.JOB_API_URL = "apps.test", "http://127.0.0.1:1"


@pytest.fixture
def user(ada):
    return User.objects.get(username="ada")


@pytest.fixture
def http(rig, user):
    headers = {"Authorization": f"Bearer {issue_token(user)}", "Content-Type": "application/json"}
    with httpx.Client(base_url=f"http://127.0.0.1:{rig[1]}", headers=headers, trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture
def run(user):
    return external.begin(user, "ada")


@pytest.fixture
def stored(monkeypatch):
    """How many bytes Django has put aside."""
    sizes, write = [], tempfile.SpooledTemporaryFile.write
    monkeypatch.setattr(
        tempfile.SpooledTemporaryFile, "write", lambda file, data: sizes.append(len(data)) or write(file, data)
    )
    return sizes


def in_chunks(body):
    return (body[start : start + MIB] for start in range(0, len(body), MIB))


def announce(http, method, path, length):
    """Sends the headers alone, so an answer shows that the server has not waited for the body."""
    with socket.create_connection((http.base_url.host, http.base_url.port), timeout=60) as line:
        headers = {"host": "localhost", **http.headers, "content-length": length}
        line.sendall(
            "".join([f"{method} {path} HTTP/1.1\r\n", *(f"{k}: {v}\r\n" for k, v in headers.items()), "\r\n"]).encode()
        )
        with contextlib.closing(HTTPResponse(line)) as answer:
            answer.begin()
            return answer.status, json.load(answer)


@pytest.mark.parametrize(
    ("method", "path", "most", "expected"),
    [
        *(
            ("POST", path, 16 * MIB, {"detail": f"{OVER}16 MiB."})
            for path in ("/api/v1/check/", "/api/v1/experiments/1/tracking/", "/login/", "/admin/", "/nowhere")
        ),
        ("GET", "/healthz", 16 * MIB, {"detail": f"{OVER}16 MiB."}),
        ("POST", "/api/v1/experiments/1/outputs/", UPLOAD, {"detail": OVER_UPLOAD}),
        ("PUT", ARTIFACT, UPLOAD, {"error_code": "RESOURCE_EXHAUSTED", "message": OVER_UPLOAD}),
        (
            "POST",
            "/api/2.0/mlflow/runs/log-batch",
            16 * MIB,
            {"error_code": "RESOURCE_EXHAUSTED", "message": f"{OVER}16 MiB."},
        ),
        (
            "PUT",
            f"/api/v1/code/{'0' * 64}/",
            CODE + snapshots.HEADERS,
            {"detail": f"{OVER}3 MB for a code snapshot (POLYAXON_MAX_CODE_SIZE)."},
        ),
    ],
)
def test_a_length_over_the_routes_limit_is_refused_before_the_body_is_sent(http, method, path, most, expected):
    assert announce(http, method, path, most + 1) == (413, expected)


@pytest.mark.parametrize("framed", [bytes, in_chunks])
def test_a_body_at_the_limit_is_taken_and_one_byte_more_is_not_stored(http, run, framed, stored):
    path, body = ARTIFACT.format(uuid=run.uuid.hex), os.urandom(UPLOAD)

    refused = http.put(path, content=framed(body + bytes(5 * MIB)))
    assert refused.status_code == 413
    assert refused.json()["message"] == OVER_UPLOAD
    assert sum(stored) <= (0 if framed is bytes else UPLOAD)
    assert http.put(path, content=framed(body + b"!")).status_code == 413
    assert list(store_of(run.outputs).entries()) == []

    assert http.put(path, content=framed(body)).status_code == 200
    assert http.get(path).content == body


def test_json_and_code_may_come_in_chunks(http):
    body = json.dumps({"name": "chunked"}).encode().ljust(16 * MIB)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as tar:
        tar.addfile(tarfile.TarInfo("empty.txt"))
    code = packed.getvalue()

    assert http.post("/api/v1/projects/", content=in_chunks(body + b" ")).status_code == 413
    assert http.post("/api/v1/projects/", content=in_chunks(body)).json()["name"] == "chunked"
    assert http.put(f"/api/v1/code/{hashlib.sha256(code).hexdigest()}/", content=in_chunks(code)).status_code == 201


@pytest.mark.parametrize("framed", [bytes, in_chunks])
@pytest.mark.parametrize(
    ("headers", "sentence"),
    [
        ({}, "Without a token or a session, a request may have 1 MiB."),
        (
            {"Cookie": "polyaxon-session-{port}=made-up-by-a-stranger"},
            "Without a token or a session, a request may have 1 MiB.",
        ),
        ({"Authorization": "Bearer wrong"}, "Invalid token."),
        ({"Authorization": "Bearer job.1.wrong"}, "This job token is wrong, or its attempt has ended."),
    ],
)
def test_a_stranger_cannot_have_a_large_body_stored(http, rig, stored, framed, headers, sentence):
    del http.headers["Authorization"]
    headers = {name: value.format(port=rig[1]) for name, value in headers.items()}

    answer = http.post("/api/v1/experiments/1/outputs/", content=framed(bytes(8 * MIB)), headers=headers)

    assert answer.status_code == 401
    assert answer.json() == {"detail": sentence}
    assert answer.headers["WWW-Authenticate"] == "Bearer"
    assert sum(stored) <= MIB


def test_a_session_and_a_jobs_token_may_send_a_large_body(http, rig, user, submit):
    (browser := Client()).force_login(user)
    cookies = f"polyaxon-session-{rig[1]}={browser.session.session_key}; polyaxon-csrf-{rig[1]}={'c' * 32}"
    Experiment.objects.filter(pk=(job := submit()).pk).update(status="running", progress={"on_backend": True})
    del http.headers["Authorization"]

    body = b'{"name": "large"}'.ljust(2 * MIB)
    assert http.post("/api/v1/projects/", content=body, headers={"Cookie": cookies, "X-CSRFToken": "c" * 32}).is_success
    as_job = {"Authorization": f"Bearer {job_token(job)}:master-0"}
    assert http.put(ARTIFACT.format(uuid=job.uuid.hex), content=body, headers=as_job).is_success


def test_a_pods_client_which_reads_only_after_sending_gets_the_sentence(http, user, run, tmp_path):
    (tmp_path / "model").write_bytes(bytes(4 * UPLOAD))
    server = Server(str(http.base_url), issue_token(user))

    with pytest.raises(TooLarge) as refusal:
        send_outputs(run.pk, "master-0", Folder(tmp_path), ["model"], [], server)

    assert str(refusal.value) == f"the server answered 413: {OVER_UPLOAD}"


def test_an_upload_to_a_notebook_has_the_limit_too_and_never_arrives_cut_short(http, rig, ada):
    pk = ada.post("/api/v1/projects/ada/experiments/", {"content": "{version: 1, kind: notebook}"}, "json").json()["id"]
    Experiment.objects.update(status="running", progress={"on_backend": True})
    listen_on(Experiment.objects.get(pk=pk), rig[0].port)
    http.headers["Host"], body = f"{pk}.apps.test", bytes(UPLOAD)

    assert http.put("/file", content=in_chunks(body)).text == hashlib.sha256(body).hexdigest()
    assert announce(http, "PUT", "/file", UPLOAD + 1) == (413, {"detail": OVER_UPLOAD})
    answer = http.put("/file", content=in_chunks(body + b"!"))
    assert answer.status_code == 413
    assert answer.json() == {"detail": OVER_UPLOAD}
    cut_off = rig[0].requests[-1].content
    assert wait_until(cut_off.exception, "the app to see a broken upload")


def test_a_disk_with_no_room_for_a_body_is_named(http, run, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: Path("/dev/full").open("w+b", buffering=0))  # noqa: SIM115

    answer = http.post(f"/api/v1/experiments/{run.pk}/outputs/?job=master-0", content=bytes(8 * MIB))

    sentence = f"On the server, the disk that holds {tempfile.gettempdir()} is full. Try again once there is room."
    assert answer.status_code == 507
    assert answer.json() == {"detail": sentence}
