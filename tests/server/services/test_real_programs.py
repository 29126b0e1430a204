"""The real Jupyter and TensorBoard, through the proxy."""

import json
import re
import subprocess
import sys
import threading
import uuid
from contextlib import contextmanager
from datetime import datetime

import httpx
import psutil
import pytest
from websockets.exceptions import InvalidStatus

from tests.rig.waiting import wait_until
from tests.support.apps import Browser

IMAGE = "jupyter:test"
# The user's own settings: no calls to the internet, and an attempt to do without a token.
JUPYTER_SETTINGS = """
c.LabApp.news_url = None
c.LabApp.check_for_updates_class = "jupyterlab.NeverCheckForUpdate"
c.LabApp.extension_manager = "readonly"
c.ServerApp.jpserver_extensions = {"jupyter_lsp": False}
c.IdentityProvider.token = ""
"""
BUSY_CELL = """
import os, time
print("busy", flush=True)
while not os.path.exists("go"):
    time.sleep(0.05)
"""
TRAINING = """
import os, time
from pathlib import Path
from tensorboard.summary import Writer

outputs = Path(os.environ["POLYAXON_RUN_OUTPUTS_PATH"])
writer = Writer(str(outputs / "train"))
writer.add_scalar("loss", 0.5, step=1)
writer.flush()
print("flushed")
while not (outputs / "go").exists():
    time.sleep(0.05)
writer.add_scalar("loss", 0.25, step=2)
writer.close()
"""


@contextmanager
def kernel_of(browser):
    kernel = browser.http.post("/api/kernels", json={}).raise_for_status().json()["id"]
    with browser.websocket(f"/api/kernels/{kernel}/channels") as channels:
        yield channels


@contextmanager
def kept_in_use(platform, pk):
    """By a script with an API token, for however long a busy machine takes to start Jupyter."""
    script, done = Browser(platform.client.app(pk)["url"]), threading.Event()
    script.http.headers["Authorization"] = f"Bearer {platform.home.token_file.read_text().strip()}"

    def use():
        while not done.wait(0.3):
            script.http.get("/api/status")

    (thread := threading.Thread(target=use)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def execute(channels, code):
    """Gives the first thing that the cell prints."""
    header = {"msg_id": uuid.uuid4().hex, "msg_type": "execute_request", "session": "test", "version": "5.3"}
    request = {"header": header, "parent_header": {}, "metadata": {}, "channel": "shell"}
    channels.send(json.dumps(request | {"content": {"code": code, "silent": False}}))
    while (message := json.loads(channels.recv(timeout=60)))["msg_type"] not in ("stream", "error"):
        pass
    return message["content"].get("text") or message["content"]


@pytest.fixture
def start(platform, framework_path):
    """Runs a command that starts an app, with the real programs at hand, and stops the app afterwards."""
    started = []

    def run(*args):
        started.append(platform.json(*args, env={"PATH": framework_path("jupyter")}))
        return started[-1]

    yield run
    for experiment in started:
        platform.client.stop(experiment["id"])


@pytest.fixture
def notebook_file(tmp_path):
    def write(**keys):
        (tmp_path / "settings").mkdir(exist_ok=True)
        (tmp_path / "settings/jupyter_server_config.py").write_text(JUPYTER_SETTINGS)
        (tmp_path / "model.py").write_text("ANSWER = 6 * 7\n")
        environment = {"env": {"JUPYTER_CONFIG_DIR": "settings", "HOME": str(tmp_path / "home")}}
        content = {"version": 1, "kind": "notebook", "build": {"image": IMAGE}, "environment": environment, **keys}
        (tmp_path / "notebook.json").write_text(json.dumps(content))
        return tmp_path / "notebook.json"

    return write


def token_for(platform, username):
    command = [sys.executable, "-m", "polyaxon.server", "token", username, "--admin"]
    env = {"POLYAXON_HOME": str(platform.home.path)}
    return subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@pytest.mark.extended
@pytest.mark.frameworks
def test_jupyterlab_runs_a_cell_for_its_owner_alone_and_keeps_the_work(platform, start, notebook_file):
    notebook = start("notebook", "-f", notebook_file(backend="lab"))
    pk, owner, stranger = notebook["id"], Browser(notebook["link"]).sign_in(), Browser(notebook["link"])

    with kernel_of(owner) as channels:
        assert execute(channels, "import model; print(model.ANSWER)") == "42\n"
        secret = execute(channels, "import os; print(os.environ['POLYAXON_GANG_SECRET'])").strip()
        transport = execute(channels, "print(get_ipython().kernel.parent.transport)")
    assert transport == ("ipc\n" if platform.backend == "local" else "tcp\n")
    assert owner.http.get("/").headers["location"].startswith("/lab")
    page = owner.http.get("/lab").text
    assert "JupyterLab" in page
    assert secret not in page + platform.logs(pk)
    assert not any(secret in " ".join(process.info["cmdline"] or []) for process in psutil.process_iter(["cmdline"]))

    assert stranger.open_link().status_code == 401
    stranger.http.headers["Authorization"] = f"Bearer {token_for(platform, 'mallory')}"
    assert stranger.http.get("/api/contents").status_code == 403
    with pytest.raises(InvalidStatus, match="403"), stranger.websocket("/api/events/subscribe"):
        pass
    if platform.backend == "local":
        (port,) = json.loads(next(platform.home.path.glob(f"run/*/{pk}-1/ports.json")).read_text()).values()
        assert httpx.get(f"http://127.0.0.1:{port}/api/contents", trust_env=False).status_code == 403

    edited = "ANSWER = 43\n" * 200_000
    owner.http.put(
        "/api/contents/model.py", json={"type": "file", "format": "text", "content": edited}
    ).raise_for_status()
    assert platform.json("stop", pk)["status"] == "stopped"
    assert owner.http.get("/").status_code == 410
    resumed = start("link", platform.client.resume(pk)["id"])
    assert Browser(resumed["link"]).sign_in().http.get("/files/model.py").text == edited


@pytest.mark.frameworks
@pytest.mark.extended
def test_a_busy_kernel_stays_and_a_tab_that_only_polls_does_not(platform, start, notebook_file):
    pk = start("run", "-f", notebook_file(backend="notebook", termination={"idle_timeout": 3}))["id"]
    tab = Browser(platform.client.app_link(pk)["link"]).sign_in()
    with kept_in_use(platform, pk):
        platform.until(pk, lambda _: platform.client.app(pk)["ready"])
        assert tab.http.get("/").headers["location"].startswith("/tree")
        with kernel_of(tab) as channels:
            execute(channels, BUSY_CELL)

    def last_use():
        return datetime.fromisoformat(platform.client.app(pk)["used_at"])

    busy_since = last_use()
    platform.until(pk, lambda seen: seen["status"] != "running" or (last_use() - busy_since).total_seconds() > 3)
    assert platform.get(pk)["status"] == "running"

    (platform.outputs(pk) / "go").touch()
    wait_until(lambda: tab.http.get("/api/sessions").status_code == 410, "the end of the notebook")
    assert platform.history(pk)[-1] == ("stopped", "idle")
    assert any("unless it is used, it stops at" in entry["message"] for entry in platform.client.statuses(pk))


@pytest.mark.extended
@pytest.mark.frameworks
def test_tensorboard_follows_the_scalars_of_a_run(platform, start):
    file = platform.write("python train.py", files={"train.py": TRAINING}, build={"image": IMAGE}, name="baseline")
    run = start("run", "-f", file)["id"]
    board = start("tensorboard", run, "--image", IMAGE)
    browser = Browser(board["link"]).sign_in()

    def losses():
        answer = browser.http.get(
            "/data/plugin/scalars/scalars", params={"run": f"{run}-baseline/train", "tag": "loss"}
        )
        return [(step, value) for _, step, value in answer.json()] if answer.is_success else []

    assert "TensorBoard" in browser.http.get("/").text
    assert wait_until(losses, "the first scalar") == [(1, 0.5)]
    (platform.outputs(run) / "go").touch()
    wait_until(lambda: losses() == [(1, 0.5), (2, 0.25)], "the second scalar")
    if platform.backend == "local":
        (port,) = json.loads(next(platform.home.path.glob(f"run/*/{board['id']}-1/ports.json")).read_text()).values()
        assert httpx.get(f"http://127.0.0.1:{port}/data/runs", trust_env=False).status_code == 404
        (program,) = (
            psutil.Process(c.pid) for c in psutil.net_connections() if c.status == "LISTEN" and c.laddr.port == port
        )
        assert program.children() == []  # such as a data server, with a port of its own
        assert not re.search("[0-9a-f]{32}", " ".join(program.cmdline()) + platform.logs(board["id"]))
    platform.client.stop(board["id"])
    assert platform.end_of(board["id"])["status"] == "stopped"
    assert platform.leftovers(board["id"]) == []


def test_a_missing_program_is_explained(local, tmp_path):
    assert local.client  # so that the server does not inherit this PATH
    result = local.cli("notebook", env={"PATH": str(tmp_path)})

    assert result.returncode == 1
    assert "jupyter-lab is not on your PATH: run `pip install jupyterlab`" in result.stdout
    assert "polyaxon resume" not in result.stderr  # which would fail in the same way


@pytest.mark.extended
@pytest.mark.cluster
def test_an_image_that_cannot_be_pulled_is_told_while_it_waits_and_link_says_how_to_go_on(kubernetes):
    with kubernetes.spawn("notebook", "--image", "localhost:1/no/such:image") as waiting:
        try:
            started = next(line for line in waiting.stderr if line.startswith("Starting notebook"))
            pk = int(started.split()[2])
            kubernetes.until(pk, lambda seen: seen["reason"] == "image_pull")
            assert any("cannot pull the image localhost:1/no/such:image" in line for line in waiting.stderr)
        finally:
            waiting.kill()
    assert kubernetes.json("stop", pk)["status"] == "stopped"

    result = kubernetes.cli("link", pk)

    assert result.returncode == 1
    assert f"`polyaxon resume {pk}`" in result.stderr
