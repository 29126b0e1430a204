"""The real `wandb` client in a job. The cluster's network has no route out."""

import base64
import gzip
import json
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from polyaxon.server.experiments.gangs import JOB_TOKEN_PREFIX
from tests.backends.kubernetes.render import test_templates
from tests.backends.test_secrets import PASSWORD, grant

pytestmark = [pytest.mark.frameworks, pytest.mark.extended]

KEY = "k" * 40
LOGS = "\nrun.log({'loss': 0.125})\nrun.finish()\n"


class Account(BaseHTTPRequestHandler):
    """Stands in for a W&B server. It agrees to everything, and keeps what it is sent."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        name = (
            json.loads(body).get("variables", {}).get("name") if self.path == "/graphql" and b"upsert" in body else ""
        )
        project = {"id": "p", "name": "p", "entity": {"id": "e", "name": "ada"}}
        viewer = {"id": "u", "entity": "ada", "username": "ada", "flags": "{}", "teams": {"edges": []}}
        bucket = {"bucket": {"id": "r", "name": name, "displayName": "run", "project": project}, "inserted": True}
        files = {"runID": "r", "uploadHeaders": [], "files": []}
        answer = json.dumps({"data": {"viewer": viewer, "upsertBucket": bucket, "createRunFiles": files}}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def do_CONNECT(self):
        """As a proxy it notes the host, and goes nowhere."""
        self.server.requests.append((self.path, None, b""))
        self.send_error(502)

    def log_message(self, *_):
        pass


@pytest.fixture
def account():
    with ThreadingHTTPServer(("127.0.0.1", 0), Account) as server:
        server.requests, server.host = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def submit(local, framework_path, tmp_path):
    def submit(script, cmd="python train.py", **env):
        env = {"PATH": framework_path("wandb"), "HOME": str(tmp_path), **env}
        return local.submit(cmd, files={"train.py": f"import os, wandb\n{script}"}, environment={"env": env})

    return submit


def history(platform, pk, name):
    return [(point["step"], point["value"]) for point in platform.json("metrics", pk, "--name", name)[name]]


def test_what_it_logs_shows_while_it_runs_and_survives_a_kill(local, submit, tmp_path):
    script = f"""
import numpy, time
config = {{"opt": {{"lr": 0.1}}}}
assert wandb.login(key=os.environ.get("WANDB_API_KEY"))
run = wandb.init(mode="online", name="first", notes="a try", tags=["t"], config=config, dir="{tmp_path}")
wandb.config.update({{"layers": 2}})
wandb.define_metric("val/*", step_metric="epoch")
wandb.log({{"loss": numpy.float32(0.5), "grad": {{"norm": 2}}}}, commit=False)
wandb.log({{"cat": wandb.Image(numpy.zeros((2, 2, 3), "uint8")), "w": wandb.Histogram([1, 2]), "phase": "fit"}})
wandb.log({{"loss": 0.25, "val/acc": 0.75, "epoch": 40, "phase": "fit", "t": wandb.Table(["a"], [[1]])}})
while not os.path.exists("{tmp_path}/go"):
    time.sleep(0.05)
wandb.log({{"loss": float("nan")}}, step=7)
run.summary["val/acc"] = 0.875
os.killpg(0, 9)
"""
    pk = submit(script, cmd="wandb login; python train.py")
    local.until(pk, lambda seen: seen["metrics"].get("loss") == 0.25)

    (tmp_path / "go").touch()

    ended = local.end_of(pk)
    assert [ended[field] for field in ("status", "name", "description", "tags")] == ["failed", "first", "a try", ["t"]]
    assert ended["params"] == {"opt": {"lr": 0.1}, "layers": 2}
    assert ended["metrics"] == {"loss": "NaN", "grad.norm": 2, "val/acc": 0.875, "epoch": 40}
    assert history(local, pk, "loss") == [(0, 0.5), (1, 0.25), (7, "NaN")]
    assert history(local, pk, "val/acc") == [(40, 0.75)]
    media = [file["path"].partition("+")[0].removeprefix("logged-media/") for file in local.client.outputs(pk)]
    assert media == ["histogram/w/0", "image/cat/0", "table/t/1", "text/phase/0"]
    assert local.warnings(pk) == []


def test_several_inits_are_several_runs_and_nothing_is_sent_to_wandb(local, submit, account):
    script = """
for seed in range(4):
    run = wandb.init(name=f"seed {seed}", config={"seed": seed})
    run.log({"loss": seed})
    print(os.environ["POLYAXON_JOB_TOKEN"])
    if seed < 3:
        run.finish(exit_code=int(seed == 2))
        with wandb.init(mode="disabled") as none:
            none.log({"loss": 9})
"""
    cmd = "bash -c 'export PYTHONPATH=.; python train.py'"

    ended = local.end_of(submit(script, cmd=cmd, HTTPS_PROXY=f"http://{account.host}"))

    runs = sorted(local.json("ls", "--query", f"id:>={ended['id']}"), key=lambda run: run["id"])
    assert [(run["name"], run["params"], run["metrics"]) for run in runs] == [
        (f"seed {seed}", {"seed": seed}, {"loss": seed}) for seed in range(4)
    ]
    assert [run["status"] for run in runs] == ["succeeded", "succeeded", "failed", "succeeded"]
    assert account.requests == []
    saved = [path for path in local.outputs(ended["id"]).rglob("*") if path.is_file()]
    assert [path for path in saved if path.suffix == ".wandb"]
    assert [path for path in saved if JOB_TOKEN_PREFIX.encode() in path.read_bytes()] == []


@pytest.mark.parametrize("way", ["variables", "netrc", "login", "settings"])
def test_a_script_with_an_account_reports_there_with_its_own_key_and_here_too(local, submit, account, tmp_path, way):
    url = f"http://{account.host}"
    script, env = {
        "variables": ("run = wandb.init()", {"WANDB_BASE_URL": url, "WANDB_API_KEY": KEY}),
        "netrc": ("wandb.login()\nrun = wandb.init()", {"WANDB_BASE_URL": url}),
        "login": (f"wandb.init().finish()\nwandb.login(key={KEY!r}, host={url!r})\nrun = wandb.init()", {}),
        "settings": (f"run = wandb.init(settings=wandb.Settings(api_key={KEY!r}, base_url={url!r}))", {}),
    }[way]
    if way == "netrc":
        (tmp_path / ".netrc").write_text(f"machine {account.host} login user password {KEY}\n")
    note_token = f"open({str(tmp_path / 'token')!r}, 'w').write(os.environ['POLYAXON_JOB_TOKEN'])"

    ended = local.end_of(submit(script + LOGS + note_token, **env))

    assert ended["status"] == "succeeded", local.logs(ended["id"])
    assert local.get(ended["id"] + (way == "login"))["metrics"] == {"loss": 0.125}
    assert [path for path, _, body in account.requests if path.endswith("/file_stream") and b"0.125" in body]
    logins = {login for _, login, _ in account.requests if login}
    assert logins == {"Basic " + base64.b64encode(f"api:{KEY}".encode()).decode()}
    assert not [path for path, _, body in account.requests if (tmp_path / "token").read_bytes() in body]
    assert KEY not in json.dumps(ended["params"])


SPILLS = """
print("token", os.environ["POLYAXON_JOB_TOKEN"])
for letter in f"phrase {os.environ['PHRASE']}\\n":
    print(end=letter)
print(end="the last word is corr")
"""


def test_the_console_that_an_account_gets_and_that_stays_among_the_outputs_is_masked(local, framework_path, account):
    grant(local, "secret", "spoken", PHRASE=PASSWORD)
    env = {"PATH": framework_path("wandb"), "WANDB_BASE_URL": f"http://{account.host}", "WANDB_API_KEY": KEY}
    script = f"""import os, wandb
for settings in ({{}}, {{"console": "wrap_emu"}}, {{"console": "redirect"}}):
    with wandb.init(settings=wandb.Settings(**settings)):
        exec({SPILLS!r})
"""

    ended = local.run(
        "python train.py", files={"train.py": script}, environment={"env": env, "secret_refs": ["spoken"]}
    )

    assert ended["status"] == "succeeded", local.logs(ended["id"])
    saved = {path: path.read_bytes() for path in local.outputs(ended["id"]).rglob("*") if path.is_file()}
    sent = b"".join(body for _, _, body in account.requests)
    for secret in (JOB_TOKEN_PREFIX.encode(), PASSWORD.encode()):
        assert [path for path, content in saved.items() if secret in content] == []
        assert secret not in sent
    assert b"phrase *************" in sent
    assert b"the last word is corr" in sent
    assert len([path for path, content in saved.items() if path.name == "output.log" and b"token ***" in content]) == 3


@pytest.mark.parametrize("backend", ["local", pytest.param("kubernetes", marks=pytest.mark.cluster)])
def test_a_run_that_chose_to_be_offline_is_masked_and_can_be_synced(platform, framework_path, account, tmp_path):
    grant(platform, "secret", "written", PHRASE=PASSWORD)
    env = {"PATH": framework_path("wandb"), "WANDB_MODE": "offline"}
    script = f"import os, wandb\nrun = wandb.init()\nprint('phrase', os.environ['PHRASE']){LOGS}"
    environment = {"env": env, "secret_refs": ["written"]}

    ended = platform.run(
        "python train.py", files={"train.py": script}, build={"image": "python:3.11-slim"}, environment=environment
    )

    assert ended["status"] == "succeeded", platform.logs(ended["id"])
    [records] = shutil.copytree(platform.outputs(ended["id"]), tmp_path / "got", symlinks=True).rglob("*.wandb")
    assert PASSWORD.encode() not in records.read_bytes()
    own = {"PATH": env["PATH"], "HOME": str(tmp_path), "WANDB_BASE_URL": f"http://{account.host}", "WANDB_API_KEY": KEY}
    subprocess.run(["wandb", "sync", records.parent], env=own, cwd=tmp_path, check=True, timeout=120)
    sent = b"".join(body for path, _, body in account.requests if path.endswith("/file_stream"))
    assert b"0.125" in sent
    assert b"phrase *************" in sent


@pytest.mark.parametrize("python", ["python", "$FOLDER/python"])
def test_an_isolated_python_needs_no_account_and_has_its_history_and_packages(local, submit, framework_path, python):
    folder = framework_path("wandb").partition(":")[0]

    ended = local.end_of(submit(f"run = wandb.init(){LOGS}", cmd=f"{python} -I train.py", FOLDER=folder))

    assert (ended["status"], ended["metrics"]) == ("succeeded", {"loss": 0.125}), local.logs(ended["id"])
    assert "wandb" in local.json("environment", ended["id"])[0]["python"]["packages"]


@pytest.mark.cluster
def test_an_images_entrypoint_is_told_what_it_lacks_and_then_needs_no_account(kubernetes, framework_path):
    def submit(**own):
        env = [{"name": name, "value": value} for name, value in {"PATH": framework_path("wandb"), **own}.items()]
        chief = test_templates.role(args=["python", "-c", f"import wandb; run = wandb.init(){LOGS}"], env=env)
        return test_templates.submit(kubernetes, Chief=chief)

    bare, mended = map(kubernetes.end_of, [submit(), submit(PYTHONPATH="/app")])

    assert (bare["status"], "the image's PYTHONPATH in its `env`" in bare["message"]) == ("failed", True), bare[
        "message"
    ]
    assert (mended["status"], mended["metrics"]) == ("succeeded", {"loss": 0.125}), kubernetes.logs(mended["id"])
