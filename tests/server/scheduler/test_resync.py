"""What waits or simply runs costs nothing for each, and lost news is still made up for."""

import pytest
from django.utils import timezone

from polyaxon.backends.base import Attempt, Unavailable
from polyaxon.backends.local.backend import LocalBackend
from polyaxon.server.experiments import actions
from polyaxon.server.experiments.models import Experiment, Job
from polyaxon.server.scheduler.admission import admit_waiting
from polyaxon.server.scheduler.reconciler import reconcile
from polyaxon.server.scheduler.requeue import resync_running
from tests.rig.waiting import wait_until
from tests.server.reconciling import enqueue, reconciled, to_the_end

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]


def due():
    return list(Experiment.objects.filter(due_at__lte=timezone.now()).order_by("pk").values_list("pk", flat=True))


@pytest.fixture
def gangs(submit):
    """Five, each with two jobs, stored as running."""
    ids = [submit(workers=1).pk for _ in range(5)]
    enqueue(Experiment.objects.all(), "admitted")
    Experiment.objects.update(status="running", reason="started", due_at=None)
    Job.objects.update(status="running", reason="started")
    return ids


def test_one_that_waits_is_due_only_once_it_is_admitted(submit):
    pk = submit().pk
    reconcile(pk)
    assert Experiment.objects.values_list("queue_entry__stage", "due_at").get() == ("waiting", None)

    admit_waiting(timezone.now())

    assert due() == [pk]


def test_one_that_runs_is_due_only_by_the_resync(submit):
    experiment = submit("sleep 60")
    wait_until(lambda: reconciled(experiment).status == "running", "the start")
    due_at = experiment.due_at

    resync_running()

    found = due()
    actions.stop(experiment)
    to_the_end(experiment)
    assert due_at is None
    assert found == [experiment.pk]


def test_one_call_finds_the_gangs_whose_jobs_are_not_as_stored(gangs, monkeypatch, django_assert_max_num_queries):
    _, missing, restarted, behind, partly_done = gangs
    present = {(Attempt(pk, 1), job) for pk in gangs for job in ("master-0", "worker-0")}
    answers = [present - {(Attempt(pk, 1), "worker-0") for pk in (missing, partly_done)}]
    monkeypatch.setattr(LocalBackend, "steady_jobs", lambda _: answers.pop())
    Job.objects.filter(experiment=restarted, role="worker").update(restart=1)
    Job.objects.filter(experiment=behind, role="worker").update(status="starting", reason="launching")
    Job.objects.filter(experiment=partly_done, role="worker").update(status="succeeded", reason="completed")

    with django_assert_max_num_queries(4):
        resync_running()

    assert due() == [missing, restarted, behind]


def test_when_the_backend_does_not_answer_all_are_due(gangs, monkeypatch):
    def refuse(backend):
        raise Unavailable("it answered 429")

    monkeypatch.setattr(LocalBackend, "steady_jobs", refuse)

    resync_running()

    assert due() == gangs
