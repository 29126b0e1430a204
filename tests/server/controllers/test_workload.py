"""The lease, lost messages and poisoned rows. Jobs are real processes."""

import shutil
import sys
from contextlib import closing
from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.utils import timezone
from kombu.utils import json as kombu_json

from polyaxon.backends.base import Rejected, Unavailable
from polyaxon.backends.local import processes
from polyaxon.backends.local.backend import LocalBackend
from polyaxon.backends.local.forking import Forker
from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.server.accounts.models import User
from polyaxon.server.artifacts import outputs
from polyaxon.server.controllers import lease, prerequisites
from polyaxon.server.controllers.lease import Lease, LeaseLost
from polyaxon.server.core.celery import app
from polyaxon.server.core.errors import Conflict
from polyaxon.server.experiments import actions
from polyaxon.server.experiments.backends import backend_named
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.experiments.submission import reruns
from polyaxon.server.scheduler import requeue, tasks
from polyaxon.server.scheduler.admission import admit_waiting
from polyaxon.server.scheduler.reconciler import reconcile
from polyaxon.server.scheduler.usage import UsageMeter
from tests.server.reconciling import enqueue, reconciled, to_the_end

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]


@pytest.fixture
def messages(monkeypatch):
    sent = []
    monkeypatch.setattr(lease, "wake", sent.append)
    monkeypatch.setattr(requeue, "requeue_experiment", lambda pk, due_at: sent.append(pk))
    return sent


def test_news_that_comes_during_a_lease_brings_another_look(submit, messages):
    pk = submit().pk
    held = Lease.claim(pk)

    assert Lease.claim(pk) is None
    held.release(None)
    assert messages == [pk]


def test_a_request_that_comes_during_a_lease_is_news_to_the_next_write(submit):
    experiment = submit()
    held = Lease.claim(experiment.pk)
    with held.writing() as has_news:
        assert not has_news

    actions.stop(experiment)

    with held.writing() as has_news:
        assert has_news


def test_a_worker_whose_lease_was_taken_over_cannot_write(submit):
    pk = submit().pk
    stale = Lease.claim(pk)
    Experiment.objects.update(lease_until=timezone.now() - timedelta(seconds=1))
    fresh = Lease.claim(pk)

    with pytest.raises(LeaseLost), stale.writing():
        pass
    stale.release(None)
    assert Experiment.objects.get().lease_token == fresh.token


def test_the_monitor_makes_up_for_a_lost_message_and_leaves_the_finished_alone(submit, messages):
    to_the_end(submit())
    waiting = submit()

    requeue.requeue_due()
    requeue.requeue_due()

    assert messages == [waiting.pk]


@pytest.mark.parametrize("workers_lead", [-60, -0.02, 0, 60])
def test_of_the_requeues_that_have_piled_up_only_the_first_brings_a_look(submit, monkeypatch, workers_lead):
    pk, looks, now = submit().pk, [], timezone.now
    monkeypatch.setattr("polyaxon.server.scheduler.reconciler.reconcile", lambda pk: looks.append(pk) or reconcile(pk))
    monkeypatch.setattr(tasks.timer, "record", lambda seconds: None)  # its timer would outlive the test's database
    sent = []
    with monkeypatch.context() as patch:
        patch.setattr(app, "send_task", lambda name, *arguments, **_: sent.append(kombu_json.dumps(arguments)))
        requeue.requeue_due()
    [(args, kwargs)] = map(kombu_json.loads, sent)
    monkeypatch.setattr(timezone, "now", lambda: now() + timedelta(seconds=workers_lead))

    for _ in range(3):
        tasks.reconcile(*args, **kwargs)

    assert looks == [pk]


def test_a_worker_that_dies_after_starting_the_jobs_does_not_get_them_started_twice(submit, monkeypatch, tmp_path):
    experiment, start = reconciled(submit(f"echo ran >> {tmp_path}/runs", workers=1)), LocalBackend.start

    def start_twice_and_die(*args):
        start(*args)
        start(*args)
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(LocalBackend, "start", start_twice_and_die)
        reconciled(experiment)
    lease.forget_leases()

    assert to_the_end(experiment).status == "succeeded"
    assert (tmp_path / "runs").read_text() == "ran\nran\n"


def test_a_run_fails_if_no_supervisor_can_be_started(submit, monkeypatch):
    monkeypatch.setattr(processes, "FORKER", forker := Forker())
    monkeypatch.setattr(sys, "executable", shutil.which("false"))

    with closing(forker):
        failed = to_the_end(submit())

    assert failed.message == "the supervisor of master-0 did not start: see the log of the server"


def test_an_outage_is_shown_once_and_then_passes(submit, monkeypatch):
    def refuse(*args):
        raise Unavailable("it answered 429")

    experiment = reconciled(submit())
    with monkeypatch.context() as patch:
        patch.setattr(LocalBackend, "start", refuse)
        shown = {reconciled(experiment).message for _ in range(3)}
        before = timezone.now()
        assert reconciled(experiment).due_at >= before + timedelta(seconds=3)

    assert shown == {"it answered 429; trying again"}
    reasons = list(to_the_end(experiment).history.values_list("reason", flat=True))
    assert reasons.count("backend_unavailable") == 1
    assert reasons[-1] == "completed"


def test_an_outage_at_the_end_leaves_nothing_running_among_the_kept_jobs(submit, monkeypatch):
    calls = []

    def refuse_once(self, gang, jobs):
        calls.append(jobs)
        if len(calls) == 1:
            raise Unavailable("it answered 429")

    monkeypatch.setattr(LocalBackend, "keep", refuse_once)

    assert to_the_end(submit(termination={"ttl": 60})).status == "succeeded"
    assert calls == [("master-0",)] * 2


def test_a_poisoned_experiment_says_so_and_blocks_no_other(submit):
    poisoned, healthy = submit(), submit()
    Experiment.objects.filter(pk=poisoned.pk).update(operation={"type": "of a later version"})
    enqueue([poisoned])

    admit_waiting(timezone.now())
    reconcile(poisoned.pk)

    poisoned = Experiment.objects.get(pk=poisoned.pk)
    assert poisoned.reason == "internal_error"
    assert poisoned.lease_token is None
    assert poisoned.due_at > timezone.now()
    assert to_the_end(healthy).status == "succeeded"


def test_a_final_status_is_final(submit):
    with pytest.raises(ValueError, match="final"):
        set_condition(to_the_end(submit()), Condition(Status.RUNNING, Reason.STARTED, "again"))


def test_where_use_may_not_be_sampled_that_is_said(submit, monkeypatch):
    def forbid(backend):
        raise Rejected("nodes/proxy is forbidden")

    monkeypatch.setattr(LocalBackend, "sample_use", forbid)
    submit()
    Experiment.objects.update(status="running")

    UsageMeter(backend_named("local")).sample()

    assert Experiment.objects.get().usage_note == "CPU and memory use are not sampled. nodes/proxy is forbidden"


def test_a_forced_stop_lets_a_deletion_go_through_that_waited_for_the_backend(submit):
    submit()
    Experiment.objects.update(backend="kubernetes", progress={"on_backend": True})
    experiment = Experiment.objects.get()
    actions.delete(experiment)
    assert reconciled(experiment).reason == "backend_unavailable"

    actions.stop(experiment, force=True)
    reconcile(experiment.pk)

    assert not Experiment.objects.exists()


def test_a_copy_has_links_of_its_own(submit):
    origin = to_the_end(submit('cd "$POLYAXON_RUN_OUTPUTS_PATH"; [ -e last ] || ln -s $PWD/model last; echo x >> last'))

    copy = to_the_end(reruns.restart(origin, origin.user, copy=True))

    assert [(outputs.local_path(run) / "model").read_text() for run in (origin, copy)] == ["x\n", "x\nx\n"]


def test_a_long_copy_says_so_keeps_its_origin_from_changing_and_heeds_a_stop(submit, monkeypatch):
    origin = to_the_end(submit('cd "$POLYAXON_RUN_OUTPUTS_PATH"; touch a b c'))
    copy, copy_file = reruns.restart(origin, origin.user, copy=True), outputs.copy_under_lease
    with pytest.raises(Conflict, match="has its copy"):
        reruns.resume(origin, origin.user)
    monkeypatch.setattr(prerequisites, "COPYING_AT_ONCE", 0)
    monkeypatch.setattr(outputs, "copy_under_lease", lambda *args: (copy_file(*args), actions.stop(copy)))

    assert list(to_the_end(copy).history.values_list("message", flat=True))[1:] == [
        "copying the outputs; 2 files are left",
        "stopped on request",
    ]


def test_only_its_owner_starts_a_notebook_again(submit):
    submit()
    Experiment.objects.update(kind="notebook", status="stopped")

    with pytest.raises(PermissionDenied, match="ada's, who alone"):
        reruns.resume(Experiment.objects.get(), User.objects.create_superuser("admin"))


def test_resuming_a_copy_that_never_started_still_copies(submit):
    origin = to_the_end(submit())
    copy = reruns.restart(origin, origin.user, copy=True)
    actions.stop(copy)

    assert reruns.resume(to_the_end(copy), origin.user).outputs_seed == origin.outputs
