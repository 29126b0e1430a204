import json
from collections import Counter
from unittest.mock import Mock

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from polyaxon.admission.placement import Node
from polyaxon.backends.base import ClusterSnapshot
from polyaxon.backends.local import machine
from polyaxon.backends.local.backend import LocalBackend
from polyaxon.server.accounts.models import User
from polyaxon.server.experiments import actions
from polyaxon.server.experiments.backends import installation_name
from polyaxon.server.experiments.models import Experiment, Installation
from polyaxon.server.projects.models import Project
from polyaxon.server.scheduler import admission
from polyaxon.server.scheduler.admission import AdmissionThrottle, admit_waiting
from polyaxon.server.scheduler.reconciler import reconcile
from tests.server.controllers.test_sweep import Group
from tests.support.platform import polyaxonfile

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

PROJECT = "/api/v1/projects/ada/"


@pytest.fixture(autouse=True)
def three_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6")
    machine.cluster_snapshot.cache_clear()
    yield
    machine.cluster_snapshot.cache_clear()


def gpus(count):
    return {"resources": {"gpu": {"limits": count}}}


def stages():
    """After a round of admission. Nothing is started."""
    for experiment in Experiment.objects.filter(queue_entry=None):
        reconcile(experiment.pk)
    admit_waiting(timezone.now())
    return [stage or "out" for stage in Experiment.objects.order_by("pk").values_list("queue_entry__stage", flat=True)]


def post(client, route="experiments/", *, environment=None, **body):
    return client.post(PROJECT + route, {"content": polyaxonfile("true", environment=environment), **body}, "json")


def test_local_gpus_are_shared_out_and_never_twice(submit):
    for count in (2, 2, 1, 0):
        submit(environment=gpus(count))

    assert stages() == ["admitted", "waiting", "admitted", "admitted"]
    shares = [e.admission and e.admission.gpus["master-0"] for e in Experiment.objects.order_by("pk")]
    assert shares == [["4", "5"], None, ["6"], []]


def test_more_gpus_than_there_are_is_refused_unless_they_are_dropped(ada):
    refused = post(ada, environment=gpus(4)).json()["detail"]

    assert "it needs 4 gpu" in refused
    assert "On offer: 3 gpu" in refused
    assert post(ada, environment=gpus(4), accelerators=False).json()["total_resources"] == {}


@pytest.mark.parametrize(
    ("shrinks", "why"),
    [
        ("quota", "it needs 2 gpu, and the project's quota is 1; it cannot start until that is raised"),
        ("machine", "needs 2 gpu; 1 of 1 is free"),
    ],
)
def test_trials_wait_while_their_group_has_no_room_but_one_that_its_params_make_too_large_fails(
    submit, ada, monkeypatch, shrinks, why
):
    def allow(count):
        if shrinks == "quota":
            Project.objects.update(quota={"gpu": count})
        else:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count))))
            machine.cluster_snapshot.cache_clear()

    search = {"concurrency": 1, "matrix": {"x": {"values": [2, 3, 4]}}}
    row = submit(kind="group", hptuning=search, environment=gpus("{{ x }}"))
    allow(1)
    group = Group(row, ada)

    assert stages() == ["out", "waiting"]
    assert [(trial.status, trial.message) for trial in group.live] == [("queued", why)]
    allow(3)
    assert stages() == ["out", "admitted"]
    group.end()
    assert group.end()["counts"] == {"succeeded": 2, "failed": 1}
    assert "it needs 4 gpu" in row.children.get(status="failed").message


def test_more_cpu_than_there_is_runs_alone_with_a_warning(submit):
    huge = submit(environment={"resources": {"cpu": {"requests": 10_000}}})
    submit()

    assert stages() == ["admitted", "waiting"]
    assert "asks for 10,000 cpu" in huge.warnings[0]
    assert huge.warnings[0].endswith("so it runs alone")


def test_only_staff_set_quotas_and_caps_and_submissions_keep_to_them(ada, submit):
    experiment, limits = submit(), {"quota": {"gpu": 2, "memory": "1Gi", "cpu": "500m"}, "max_priority": 5}
    assert ada.patch(PROJECT, limits, "json").status_code == 403
    User.objects.update(is_staff=True)

    assert ada.patch(PROJECT, limits, "json").json()["quota"] == {"gpu": 2, "memory": 1024, "cpu": 0.5}
    assert ada.patch(PROJECT, {"quota": {"cpu": None}}, "json").json()["quota"] == {"gpu": 2, "memory": 1024}
    assert "no limit on 'gpus'" in ada.patch(PROJECT, {"quota": {"gpus": 1}}, "json").json()["detail"]
    assert "needs 3 gpu, and the project's quota is 2" in post(ada, environment=gpus(3)).json()["detail"]
    assert "above the cap of 5" in post(ada, priority=6).json()["detail"]
    assert ada.patch(f"/api/v1/experiments/{experiment.pk}/", {"priority": 6}, "json").status_code == 400


def test_raising_a_priority_moves_an_experiment_up_the_queue(ada, outsider, submit):
    _, second, third = (submit(environment=gpus(3)) for _ in range(3))
    Project.objects.update(quota={"running": 4})
    stages()

    ada.patch(f"/api/v1/experiments/{third.pk}/", {"priority": 1}, "json")

    shown = ada.get("/api/v1/cluster/").json()
    assert [entry["id"] for entry in shown["queue"]] == [third.pk, second.pk]
    assert (shown["capacity"]["gpu"], shown["used"]["gpu"], shown["quotas"][0]["used"]["running"]) == (3, 3, 1)
    assert [outsider.get("/api/v1/cluster/").json()[key] for key in ("queue", "quotas")] == [[], []]


def test_a_dry_run_gives_complete_objects_with_no_secret_and_stores_nothing(ada):
    shown = post(ada, "dry-run/", environment=gpus(8), code_size=100).json()

    assert [item["kind"] for item in shown["items"]] == ["Service", "ConfigMap", "Secret", "Pod"]
    assert shown["items"][2]["data"] == {}
    assert [container["name"] for container in shown["items"][3]["spec"]["containers"]] == ["main", "helper"]
    assert "job.0." not in json.dumps(shown)
    assert not Project.objects.exists()


@pytest.mark.parametrize("length", [2, 30])
def test_a_round_with_no_news_reads_no_spec_and_its_queries_do_not_grow(submit, length):
    for _ in range(length):
        submit(environment=gpus(3))
    stages(), stages()

    with CaptureQueriesContext(connection) as queries:
        admit_waiting(timezone.now())

    assert len(queries) <= 8
    assert [query for query in queries if '"operation"' in query["sql"]] == []
    assert Experiment.objects.latest("pk").message.startswith("needs 3 gpu; 0 of 3 are free; behind #")


def test_a_round_is_noted_also_when_nothing_waits_since_the_doctor_looks_for_it():
    installation_name()
    admit_waiting(asked_at := timezone.now())
    assert Installation.objects.get().admitting_since >= asked_at


def test_one_that_leaves_asks_for_a_round_only_if_another_waits(
    submit, monkeypatch, django_capture_on_commit_callbacks
):
    holder, follower = submit(environment=gpus(3)), submit(environment=gpus(3))
    assert stages() == ["admitted", "waiting"]
    monkeypatch.setattr("polyaxon.server.experiments.queue.wake_admission", wake := Mock())

    def rounds_after_stopping(experiment):
        actions.stop(experiment)
        with django_capture_on_commit_callbacks(execute=True):
            reconcile(experiment.pk)
        return wake.call_count

    assert rounds_after_stopping(holder) == 1
    assert rounds_after_stopping(follower) == 1


def test_a_round_writes_only_so_many_messages_and_the_next_goes_on(submit, monkeypatch):
    monkeypatch.setattr(admission, "MAX_MESSAGES_PER_ROUND", 2)
    for _ in range(4):
        submit(environment=gpus(3))
    explained = Experiment.objects.filter(reason="waiting_for_resources")

    assert [stages() and explained.count() for _ in range(2)] == [2, 3]


def test_what_is_asked_during_a_round_is_answered_by_one_more_and_a_failure_blocks_none():
    answered = []

    def run(asked_at):
        answered.append(asked_at)
        if asked_at == 1:
            rounds.ask(3), rounds.ask(2)
            assert answered == [1]
        if asked_at == 3:
            raise ConnectionError

    rounds = AdmissionThrottle(run)
    with pytest.raises(ConnectionError):
        rounds.ask(1)
    rounds.ask(4)

    assert answered == [1, 3, 4]


@pytest.mark.parametrize(("pool", "timeout"), [(None, 30), ("large", None)])
def test_a_gang_that_another_scheduler_places_may_wait_for_a_pool_that_can_grow(submit, monkeypatch, pool, timeout):
    submit()
    snapshot = ClusterSnapshot([Node("node", Counter(), pool=pool)])
    monkeypatch.setattr(LocalBackend, "cluster_snapshot", lambda *_, **__: snapshot)
    monkeypatch.setattr(LocalBackend, "demands", lambda *_: [])

    assert stages() == ["admitted"]
    assert Experiment.objects.get().admission.placement_timeout == timeout
