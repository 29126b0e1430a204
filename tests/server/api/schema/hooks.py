"""Hooks that point most of schemathesis's requests at real things, and none of its deletions at what it needs."""

import hashlib
import io
import json
import os
import tarfile
import uuid
from collections import Counter
from functools import partial
from pathlib import Path

import schemathesis
from hypothesis import strategies as st

from polyaxon.client import Client
from tests.support.platform import polyaxonfile

WORLD = json.loads(os.environ["SCHEMA_TEST_WORLD"])
RUNS = WORLD["runs"]
FILE = polyaxonfile("true")
# The first is one for which the route can succeed.
RUNS_FOR = {
    "/app/": ["board", "notebook"],
    "/link/": ["board", "notebook"],
    "/tensorboard-runs/": ["board", "notebook"],
    "suspend/": ["waiting", "external"],
    "/outputs/file/": ["done"],
    "/preview/": ["done"],
    "/diff/": ["done", "failed", "external", "group"],
    "/importance/": ["group", "done"],
    "/outputs/table/": ["done"],
    "/outputs/sandbox/": ["done"],
    "/stop/": ["failed", "doomed"],
    "/steps/": ["pipeline", "done"],
    "/firings/": ["schedule", "pipeline"],
    "/tracking/": ["external", "waiting"],
    "POST /api/v1/experiments/{id}/outputs/": ["external", "done"],
}

client, turns = Client(WORLD["url"], WORLD["token"]), Counter()
VERSION = client.register_model("net", experiment=RUNS["done"])
client.register_model("spare", experiment=RUNS["done"])  # the first may be renamed


def archive(mode):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode=mode) as tar:
        tar.addfile(tarfile.TarInfo("empty.txt"))
    return packed.getvalue()


CODE = archive("w:gz")
BYTES = {
    "application/gzip": CODE,
    "application/x-tar": archive("w"),
    "application/x-ndjson": b'{"metrics": {"loss": 1}, "params": {"a": [1]}, "tags": ["b"]}\n',
}
for media_type, whole in BYTES.items():
    damaged = st.builds(partial(lambda whole, cut, rest: whole[:cut] + rest, whole), st.integers(0, 600), st.binary())
    schemathesis.openapi.media_type(media_type, st.just(whole) | damaged)


@schemathesis.hook
def before_call(context, case, **options):
    """An operation's first request is a plain one. Of the others, each fourth stays as it was generated."""
    label = case.operation.label
    turn, turns[label] = turns[label], turns[label] + 1
    if case.method.upper() != case.operation.method.upper():
        raise AssertionError(f"{case.method} was not asked for, and might delete what {label} needs")
    given = dict(case.path_parameters or {})
    if label.startswith("DELETE"):
        case.path_parameters = given | _expendable(label, given, is_real=turn % 4 == 0)
    elif turn % 4 != 3:
        case.path_parameters = {name: _real_path(label, turn)[name] for name in given}
    query, body = _plain(label, turn)
    if not turn:
        case.query, case.headers, case.cookies = query, {}, {}
        if case.operation.body:
            case.media_type = next(iter(case.operation.body)).media_type
            case.body = BYTES.get(case.media_type, body)
    elif turn % 2 == 0:
        case.query = {**(case.query or {}), **query}
        case.body = case.body | body if isinstance(case.body, dict) else case.body


@schemathesis.hook
def after_call(context, case, response):
    with Path(WORLD["tally"]).open("a") as tally:
        print(response.status_code, case.operation.label, file=tally)


def _real_path(label, turn):
    runs = next((runs for part, runs in RUNS_FOR.items() if part in label), list(RUNS))
    of_models = {"/models/": VERSION["model"], "/model-versions/": VERSION["id"]}
    return {
        "id": next((pk for part, pk in of_models.items() if part in label), RUNS[runs[turn * 3 // 4 % len(runs)]]),
        "model_id": WORLD["logged_model"],
        "other": RUNS["done"],
        "name": "limited" if label.startswith("PATCH") else "team",  # a quota would refuse every submission
        "username": "bob",
        "view": client.save_view("team", "best", replace=True)["name"] if "{view}" in label else "",
        "kind": "volume",
        "entry": "data",
        "digest": hashlib.sha256(CODE).hexdigest() if label.startswith("PUT") else WORLD["digest"],
    }


def _expendable(label, given, is_real):
    """Something made to be deleted; or else what was generated, made to miss."""
    name = uuid.uuid4().hex
    if not is_real:
        return {key: f"{value}000000" for key, value in given.items() if key != "kind"}
    if "/tokens/" in label:
        return {"id": client.create_token(name, "1d")["id"]}
    if "/experiments/" in label:
        return {"id": client.submit("team", FILE)["id"]}
    if "/model" in label:
        return {"id": client.register_model(name, experiment=RUNS["done"])["model" if "/models/" in label else "id"]}
    if "/views/" in label:
        return {"name": "team", "view": client.save_view("team", name)["name"]}
    if "/catalogue/" in label:
        return {"kind": "volume", "entry": client.put_entry("volume", name, location={"pvc": "spare"})["name"]}
    client.create_project(name)
    return {"name": name} | ({"username": client.add_member(name, "bob")["username"]} if "username" in given else {})


def _plain(label, turn):
    """The query and the body's keys that no generator would guess."""
    name = uuid.uuid4().hex
    queries = {ending: {"path": ["a.txt", "b.png"][turn // 2 % 2]} for ending in ("/outputs/file/", "/preview/")}
    queries |= {"/outputs/table/": {"path": "c.csv"}, "/outputs/sandbox/": {"path": "d.html"}}
    queries["POST /api/v1/experiments/{id}/outputs/"] = {"job": "master-0"}
    queries["/model-versions/{id}/file/"] = {"path": "a.txt"}
    queries |= {"/resolve/": {"name": "spare"}, "/logged-models/": {"experiment": RUNS["done"]}}
    queries |= {ending: {"group_by": "~seed"} for ending in ("/grouped/", "/grouped/csv/")}
    queries["/bands/"] = {"ids": f"{RUNS['done']},{RUNS['external']}", "name": ["loss"]}
    bodies = {
        ("/model-versions/",): {"name": name, "experiment": RUNS["done"]},
        ("/check/", "/dry-run/", "/experiments/"): {"content": FILE},
        ("/projects/", "/tokens/", "/views/"): {"name": name},
        ("/move/",): {"ids": [RUNS["failed"]], "project": "team"},
        ("/users/",): {"username": name},
        ("/members/",): {"username": "carol", "role": "viewer"},
        ("/members/{username}/",): {"role": "member"},
        ("/{entry}/",): {"location": {"pvc": "data"}},
        ("/password/",): {"new_password": "long enough to be taken"},
    }
    return (
        next((query for ending, query in queries.items() if label.endswith(ending)), {}),
        next((body for endings, body in bodies.items() if label.endswith(endings)), {}),
    )
