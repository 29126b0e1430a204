"""Users' own web programs, through the proxy."""

import json
import socket
import sys
from contextlib import ExitStack

import httpx
import pytest

from tests.rig.services import free_port
from tests.rig.waiting import wait_until
from tests.support.apps import Browser

pytestmark = pytest.mark.slow

PAGE_LOAD = {"Sec-Fetch-Dest": "document"}
PROGRAM = """
import json, os, socket, sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(302 if self.path == "/moved" else 200)
        self.send_header("Location", f"http://localhost:{server.server_port}/there?a=1")
        self.send_header("Set-Cookie", "theme=dark")
        self.end_headers()
        facts = {"path": self.path, "id": os.environ["POLYAXON_EXPERIMENT_ID"], "host": server.server_address[0]}
        facts |= {"base": os.environ["POLYAXON_SERVICE_BASE_PATH"], "headers": dict(self.headers)}
        self.wfile.write(json.dumps(facts).encode())

class Server(ThreadingHTTPServer):
    allow_reuse_port = True

server = Server((sys.argv[1], int(sys.argv[2])), Handler)
print("listening")
server.serve_forever()
"""
ECHO = """
import os
from websockets.sync.server import serve

def echo(websocket):
    for message in websocket:
        websocket.send(message)

serve(echo, "127.0.0.1", int(os.environ["PORT"])).serve_forever()
"""


@pytest.fixture
def start():
    with ExitStack() as stops:

        def run(platform, cmd, **sections):
            pk = platform.submit(cmd, kind="service", files={"program.py": PROGRAM, "echo.py": ECHO}, **sections)
            stops.callback(lambda: platform.cli("stop", pk))
            return pk

        yield run


def browser_for(platform, pk):
    platform.until(pk, lambda _: platform.client.app(pk)["ready"])
    return Browser(platform.client.app_link(pk)["link"]).sign_in()


def test_a_fixed_port_on_every_interface_is_served_and_kept_to_the_loopback(platform, start):
    port = free_port()
    pk = start(platform, f"python program.py 0.0.0.0 {port}", service={"port": port, "base_path": "/app/"})
    browser = browser_for(platform, pk)
    browser.http.headers["Cookie"] += "; mine=1"

    answer = browser.http.get("/app/page?a=1")

    seen = answer.json()
    assert (seen["path"], seen["base"], seen["host"]) == ("/app/page?a=1", "/app", "127.0.0.1")
    assert (seen["headers"]["cookie"], answer.headers["set-cookie"]) == ("mine=1", "theme=dark")
    assert browser.http.get("/?a=1", headers=PAGE_LOAD).headers["location"] == "/app/?a=1"
    assert browser.http.get("/moved").headers["location"] == f"http://{browser.host}/there?a=1"
    assert platform.client.app(pk)["url"] == f"http://{browser.host}/app/"
    assert Browser(browser.link).http.get("/app/").status_code == 401


def test_a_program_gets_the_credentials_of_its_own_sign_in_but_no_api_token(local, start):
    browser = browser_for(local, start(local, "python program.py 127.0.0.1 $PORT"))
    sent = ("Basic bWU6c2VjcmV0", "Bearer a.b.c", f"Bearer {local.cli('token').stdout.strip()}")

    seen = [browser.http.get("/", headers={"Authorization": value}).json()["headers"] for value in sent]

    assert [headers.get("authorization") for headers in seen] == [*sent[:2], None]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ties a socket to a device")
@pytest.mark.parametrize("is_public", [False, True])
def test_a_port_that_is_open_to_the_network_ends_the_service_unless_it_is_meant(local, start, is_public):
    # It skips the hook, as a program in another language does. Tied to the device lo, it is not really open.
    program = (
        "import socket, sys, time; s = socket.socket(); s.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b'lo');"
        " s.bind(('0.0.0.0', int(sys.argv[1]))); s.listen(); time.sleep(4)"
    )
    env = {"POLYAXON_PUBLIC_PORT": 1} if is_public else {}

    ended = local.end_of(start(local, f'python -I -S -c "{program}" $PORT', environment={"env": env}))

    assert ended["status"] == ("succeeded" if is_public else "failed")
    assert ("Have it listen on 127.0.0.1" in ended["message"]) != is_public


def test_a_stripped_base_path_reaches_the_program_only_as_a_header(local, start):
    pk = start(local, "python program.py 127.0.0.1 $PORT", service={"base_path": "/app", "strip_base_path": True})
    browser = browser_for(local, pk)

    seen = [browser.http.get(path).json() for path in ("/app/a", "/app", "/apple")]

    assert [one["path"] for one in seen] == ["/a", "/", "/apple"]
    assert seen[0]["headers"]["x-forwarded-prefix"] == "/app"


def test_two_services_with_one_port_never_answer_for_each_other(local, start):
    port = free_port()
    first = start(local, command := f"python program.py 127.0.0.1 {port}", service={"port": port})
    assert browser_for(local, first).http.get("/").json()["id"] == str(first)

    second = start(local, command, service={"port": port})
    local.until(second, lambda seen: seen["status"] == "running" and "listening" in local.logs(second))

    answer = Browser(local.client.app_link(second)["link"]).sign_in().http.get("/")
    assert answer.status_code == 503
    assert answer.json()["detail"].startswith(f"Another program on this machine has port {port}")
    local.json("stop", first)
    assert browser_for(local, second).http.get("/").json()["id"] == str(second)


def test_it_says_where_a_program_listens_instead(local, start):
    port, other = free_port(), free_port()
    pk = start(local, f"python program.py 127.0.0.1 {other}", service={"port": port})

    expected = f"Nothing listens on port {port} yet, but its program listens on {other}"
    local.until(pk, lambda _: local.client.app(pk)["message"].startswith(expected))
    assert not local.client.app(pk)["ready"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says whose a connection is")
def test_a_python_program_takes_no_connection_from_another_user(local, start):
    port = free_port()
    # The hook asks who its user is as Python starts, so here it is installed by hand, for another.
    script = (
        "import os, runpy, socket; from polyaxon.agent.startup.polyaxon_hooks import private_port;"
        " os.geteuid = lambda: 54321; private_port.adapt(socket); runpy.run_path('program.py')"
    )
    pk = start(local, f"{sys.executable} -c {json.dumps(script)} 127.0.0.1 {port}", service={"port": port})
    local.until_logged(pk, "listening")

    socket.create_connection(("127.0.0.1", port)).close()
    with pytest.raises((httpx.ReadError, httpx.RemoteProtocolError)):
        httpx.get(f"http://127.0.0.1:{port}/", trust_env=False)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says whose a connection is")
def test_a_refused_connection_does_not_end_a_plain_accept_loop(local, start):
    # A client that has left already cannot be told from another user's.
    program = (
        "import os, socket; address = '127.0.0.1', int(os.environ['PORT']); server = socket.create_server(address);"
        " socket.create_connection(address).close(); client = socket.create_connection(address);"
        " assert server.accept()[1] == client.getsockname()"
    )

    assert local.end_of(start(local, f'python -c "{program}"'))["status"] == "succeeded"


def test_messages_on_a_websocket_count_as_use_and_silence_stops_it(local, start):
    pk = start(local, f"{sys.executable} echo.py", termination={"idle_timeout": "12s"})

    with browser_for(local, pk).websocket("/") as websocket:
        opened = local.client.app(pk)["used_at"]

        def is_used_again():
            websocket.send("click")
            assert websocket.recv() == "click"
            return local.client.app(pk)["used_at"] > opened

        wait_until(is_used_again, "a message to count")
        assert local.end_of(pk)["reason"] == "idle"


@pytest.mark.extended
def test_a_polyaxon_2_service_is_told_its_port_and_base_url(platform, tmp_path):
    arguments = ["-c", PROGRAM, "0.0.0.0", "{{ globals.ports[0] }}", "{{ globals.base_url }}"]
    container = {"image": "python:3.11-slim", "command": ["python"], "args": arguments}
    run = {"kind": "service", "ports": [free_port()], "rewritePath": True, "container": container}
    (tmp_path / "service.json").write_text(json.dumps({"version": 1.1, "kind": "component", "run": run}))

    service = platform.json("service", "-f", tmp_path / "service.json")
    try:
        browser = Browser(service["link"]).sign_in()
        base_url = browser.http.get("/", headers=PAGE_LOAD).headers["location"]
        seen = browser.http.get(f"{base_url}page").json()
    finally:
        platform.json("stop", service["id"])

    assert (f"{seen['base']}/", seen["path"], seen["host"]) == (base_url, "/page", "127.0.0.1")


def test_the_hubs_vscode_has_a_password_that_the_proxy_gives(local, tmp_path):
    program = PROGRAM.replace("sys.argv[1], int(sys.argv[2])", '"127.0.0.1", int(os.environ["PORT"])')
    program = program.replace(
        '"base": os.environ["POLYAXON_SERVICE_BASE_PATH"]', '"key": os.environ["HASHED_PASSWORD"]'
    )
    (tmp_path / "code-server").write_text(f"#!{sys.executable}{program}")
    (tmp_path / "code-server").chmod(0o755)
    patch = {"ports": [free_port()], "container": {"env": [{"name": "PATH", "value": f"{tmp_path}:/usr/bin:/bin"}]}}
    operation = {"version": 1.1, "kind": "operation", "hubRef": "vscode", "runPatch": patch, "patchStrategy": "replace"}
    (tmp_path / "code.json").write_text(json.dumps(operation))

    service = local.json("service", "-f", tmp_path / "code.json")
    try:
        browser = Browser(service["link"]).sign_in()
        browser.http.headers["Cookie"] += "; mine=1"
        seen = browser.http.get("/").json()
    finally:
        local.json("stop", service["id"])

    assert len(seen["key"]) >= 32
    assert seen["headers"]["cookie"] == f"code-server-session={seen['key']}; mine=1"
