"""Fills a store with one of everything, and reads all of it back through the API.

`python -m tests.support.stores [NAME]` adds this version's store to tests/server/ops/stores/. Do so for each release,
and never change one that is there: every later version has to open it.
"""

import contextlib
import getpass
import hashlib
import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

from polyaxon import __version__
from polyaxon.client import Client
from tests.support.paths import ROOT
from tests.support.platform import Platform, polyaxonfile

FOLDER = ROOT / "tests/server/ops/stores"
PROJECT = "vision"
OF_THE_SERVER = {"url", "outputs_path", "last_used_at"}
FORGET_CODE_FOLDERS = "UPDATE experiments_experiment SET given = json_remove(given, '$.code_folder')"
TRAIN = """
    import os
    from polyaxon import tracking

    rank, outputs = int(os.environ["RANK"]), tracking.get_outputs_path()
    for step in range(600 if rank == 0 else 3):
        tracking.log_metrics(step=step, loss=1 / (step + 1 + rank))
    print(f"rank {rank} is done \\N{CHECK MARK}")
    if rank == 0:
        tracking.log_metrics(diverged=float("nan"))
        tracking.log_params(layers=[8, 4])
        os.makedirs(f"{outputs}/checkpoints")
        with open(f"{outputs}/checkpoints/600.bin", "wb") as file:
            file.write(bytes(range(256)))
        os.symlink(f"{outputs}/checkpoints/600.bin", f"{outputs}/latest")
"""


class Store(NamedTuple):
    archive: Path

    @property
    def facts(self):
        return json.loads(self.archive.with_name(self.archive.name.replace(".tar.gz", ".json")).read_text())

    def unpack_as(self, home):
        """The home as that version left it, untouched by today's `restore`."""
        with tarfile.open(self.archive) as archive:
            archive.extractall(home.path, filter="data")

    def assert_is_served_at(self, url):
        facts = self.facts
        owner, member = (Client(url, facts["tokens"][name]) for name in ("ada", "grace"))
        assert not (differences := list(_differences(content_of(owner), facts["content"]))), differences
        assert member.me()["username"] == "grace"
        assert member.project(PROJECT)["role"] == "member"


def committed_stores():
    return [Store(path) for path in sorted(FOLDER.glob("*.tar.gz"))]


def fill(platform):
    """Gives the token of a member, grace."""
    client = platform.client
    file = platform.write("python train.py", files={"train.py": TRAIN}, workers=1, tags=["baseline"])
    submitted = platform.cli("run", "-f", file.name, "-p", PROJECT, "--name", "trained", "--json", cwd=file.parent)
    trained = json.loads(submitted.stdout)["id"]
    failed = client.submit(PROJECT, polyaxonfile("echo 'ValueError: no data' >&2; exit 3"))["id"]
    logging = "python -c 'from polyaxon import tracking; tracking.log_metrics(loss={{ lr }})'"
    sweep = client.submit(PROJECT, polyaxonfile(logging, kind="group", hptuning={"matrix": {"lr": {"values": [1, 2]}}}))
    ends = [platform.end_of(pk)["status"] for pk in (trained, failed, sweep["id"])]
    assert ends == ["succeeded", "failed", "succeeded"]
    client.bookmark(trained)
    client.put_entry("volume", "imagenet", location={"pvc": "imagenet"}, projects=[PROJECT])
    _track_with_mlflow(client)
    client.delete(platform.end_of(client.submit(PROJECT, polyaxonfile("true"))["id"])["id"])
    client.create_user("grace")
    client.add_member(PROJECT, "grace")
    return manage(platform, "token", "grace").stdout.strip()


def manage(platform, *args):
    command = [sys.executable, "-P", "-m", "polyaxon.server", *args, "--settings=polyaxon.server.core.settings"]
    return subprocess.run(command, env=os.environ | platform.env, capture_output=True, text=True)


def rows(database, statement):
    with contextlib.closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(statement).fetchall()


def content_of(client):
    listed = {experiment["id"] for experiment in client.experiments()}
    trials = {trial["id"] for pk in listed for trial in client.experiments(group=pk)}
    content = {
        "me": client.me()["username"],
        "tokens": list(client.tokens()),
        "projects": list(client.projects()),
        "members": list(client.members(PROJECT)),
        "audit": list(client.audit(PROJECT)),
        "catalogue": list(client.catalogue()),
        "best_first": [found["id"] for found in client.experiments(PROJECT, sort="metric.loss")],
        "experiments": [_experiment(client, pk) for pk in sorted(listed | trials)],
        "mlflow": _as_mlflow_sees_it(client),
    }
    return json.loads(json.dumps(content), object_hook=lambda found: _without(found, OF_THE_SERVER))


def write_store(name):
    archive = FOLDER / f"{name}.tar.gz"
    if archive.exists():
        sys.exit(f"{archive} exists, and later versions have to open it as it is. Give another name.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "sitecustomize.py").write_text("import socket\nsocket.gethostname = lambda: 'laptop'\n")
        with contextlib.closing(Platform(folder, LOGNAME="ada", PYTHONPATH=scratch)) as platform:
            tokens = {"grace": fill(platform), "ada": platform.home.token_file.read_text()}
            facts = json.dumps({"tokens": tokens, "content": content_of(platform.client)}, indent=1)
            rows(platform.home.database, FORGET_CODE_FOLDERS)
            platform.json("server", "backup", folder / archive.name)
        _check_anonymous(folder / archive.name, facts, [scratch, sys.prefix, socket.gethostname(), getpass.getuser()])
        archive.write_bytes((folder / archive.name).read_bytes())
        (FOLDER / f"{name}.json").write_text(f"{facts}\n")


def _experiment(client, pk):
    record = client.get(pk)
    return {
        "record": record,
        "statuses": list(client.statuses(pk)),
        "log": [line for page in client.log_pages(pk) for line in page["results"]],
        "metrics": {name: _condensed(points) for name, points in client.metrics(pk).items()},
        "outputs": {
            file["path"]: _digest(client, pk, "outputs/file", path=file["path"]) for file in client.outputs(pk)
        },
        "code": record["code"] and _digest(client, pk, "code"),
    }


def _condensed(points):
    rows = [[point[key] for key in ("job", "attempt", "step", "value", "time")] for point in points]
    return {"count": len(rows), "last": rows[-1], "sha256": hashlib.sha256(json.dumps(rows).encode()).hexdigest()}


def _digest(client, pk, route, **query):
    return hashlib.sha256(client._request("GET", f"experiments/{pk}/{route}/", params=query).content).hexdigest()


def _track_with_mlflow(client):
    project = _mlflow(client, "GET", "mlflow/experiments/get-by-name", params={"experiment_name": PROJECT})
    fields = {"experiment_id": project["experiment"]["experiment_id"], "run_name": "by-mlflow"}
    run = {"run_id": _mlflow(client, "POST", "mlflow/runs/create", json=fields)["run"]["info"]["run_id"]}
    metrics = [{"key": "loss", "value": 0.25, "step": 7, "timestamp": 1_700_000_000_000}]
    params, tags = [{"key": "lr", "value": "0.10"}], [{"key": "team", "value": "vision"}]
    _mlflow(client, "POST", "mlflow/runs/log-batch", json=run | {"metrics": metrics, "params": params, "tags": tags})
    _mlflow(client, "PUT", f"mlflow-artifacts/artifacts/{run['run_id']}/run_id.txt", content=run["run_id"])
    _mlflow(client, "POST", "mlflow/runs/update", json=run | {"status": "FINISHED"})


def _as_mlflow_sees_it(client):
    [run] = (found for found in client.experiments(PROJECT) if found["name"] == "by-mlflow")
    query = {"run_id": client.preview(run["id"], "run_id.txt")["text"]}
    data = _mlflow(client, "GET", "mlflow/runs/get", params=query)["run"]["data"]
    return {part: {pair["key"]: pair["value"] for pair in pairs} for part, pairs in data.items()}


def _mlflow(client, method, route, **options):
    return client._http.request(method, f"{client.url}/api/2.0/{route}", **options).raise_for_status().json()


def _without(mapping, keys):
    return {key: value for key, value in mapping.items() if key not in keys}


def _differences(found, expected, place=""):
    """Fields that later versions have added are none."""
    if isinstance(found, dict) and isinstance(expected, dict) and expected.keys() <= found.keys():
        for key in expected:
            yield from _differences(found[key], expected[key], f"{place}/{key}")
    elif isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        for index, pair in enumerate(zip(found, expected, strict=True)):
            yield from _differences(*pair, f"{place}/{index}")
    elif found != expected:
        yield f"{place} is {found!r}, and was {expected!r}"


def _check_anonymous(archive, facts, names):
    telling = re.compile("|".join(rf"(?<![\w-]){re.escape(name)}(?![\w-])" for name in names))
    for place, text in [("the facts", facts), *_texts(archive)]:
        if found := telling.search(text):
            sys.exit(f"{place} tells of this machine: {text[max(0, found.start() - 80) : found.end() + 80]!r}")


def _texts(archive):
    with tarfile.open(archive) as members, tempfile.TemporaryDirectory() as folder:
        members.extractall(folder, filter="data")
        for member in members:
            path = Path(folder, member.name)
            yield member.name, f"{member.uname} {member.gname} {member.linkname}"
            if path.name.endswith(".tar.gz"):
                yield from _texts(path)
            elif path.suffix == ".sqlite3":
                with contextlib.closing(sqlite3.connect(path)) as database:
                    yield member.name, "\n".join(database.iterdump())
            else:
                yield member.name, path.read_text(errors="replace")


if __name__ == "__main__":
    for variable in [name for name in os.environ if name.startswith("POLYAXON_")]:
        del os.environ[variable]
    write_store(sys.argv[1] if sys.argv[1:] else __version__)
