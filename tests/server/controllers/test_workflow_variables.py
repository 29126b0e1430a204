"""What a run within a pipeline or a schedule has, once another user's restart has left its `--env` behind."""

import json

import pytest

from polyaxon.server.experiments.models import Experiment
from tests.server.conftest import signed_in
from tests.server.controllers.workflows import Driven, post, step

pytestmark = pytest.mark.usefixtures("database")

FAST = {"environment": {"env": {"MODE": "fast"}}}
SLOW = {"environment": {"env": {"MODE": "slow"}}}
SWEEP = {"hptuning": {"concurrency": 2, "matrix": {"x": {"values": ["slow", "fast"]}}}}
FILES = {
    "job.json": json.dumps({"version": 1, "kind": "job", **step(**SLOW)}),
    "inner.json": json.dumps({"version": 1, "kind": "pipeline", "steps": {"b": step(**SLOW)}}),
}


@pytest.fixture
def bob(ada):
    return signed_in("bob")


def start(ada, document, **fields):
    started = Driven(post(ada, document, files=FILES, **fields), ada)
    ada.post("/api/v1/projects/ada/members/", {"username": "bob", "role": "member"}, "json")
    return started


def newest():
    return Experiment.objects.latest("pk")


def restart(client, run, **body):
    Driven(client.post(f"/api/v1/experiments/{run.pk}/restart/", body, "json"), client)
    return newest().spec.environment.env


@pytest.mark.parametrize(
    "document",
    [
        {"steps": {"a": step(**FAST)}},
        {"steps": {"a": step()}, **FAST},
        {"steps": {"a": {"file": "job.json", **FAST}}},
        {"steps": {"a": {"file": "inner.json", **FAST}}},
        {"steps": {"a": step(environment={"env": {"MODE": "{{ x }}"}}, **SWEEP)}},
    ],
    ids=["in place", "a default", "over a file", "over a pipeline", "a trial"],
)
def test_the_files_value_comes_back_at_any_depth(ada, bob, document):
    start(ada, document, env={"MODE": "mine"})
    lineage = [newest()]
    while lineage[-1].parent:
        lineage.append(lineage[-1].parent)

    for run in lineage:
        assert restart(ada, run) == {"MODE": "mine"}
        assert restart(bob, run) == {"MODE": "fast"}


def test_the_files_value_comes_back_in_a_firing(ada, bob):
    schedule = start(ada, {"kind": "job", "schedule": {"every": "1d"}, **step(**FAST)}, env={"MODE": "mine"})

    firing = schedule.row.children.get()
    assert firing.spec.environment.env == {"MODE": "mine"}
    assert restart(bob, firing) == {"MODE": "fast"}


def test_the_files_value_comes_back_after_restarts_that_replaced_it(ada, bob):
    start(ada, {"steps": {"a": step(**FAST)}})

    assert restart(ada, newest(), env={"MODE": "mine"}) == {"MODE": "mine"}
    assert restart(ada, newest(), env={"MODE": "again"}) == {"MODE": "again"}
    assert restart(bob, newest(), env={"MODE": "his"}) == {"MODE": "his"}
    assert restart(ada, newest()) == {"MODE": "fast"}
