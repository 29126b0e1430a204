import math
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.test import Client
from django.utils import timezone

from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.server.accounts.models import User
from polyaxon.server.accounts.tokens import issue_token
from polyaxon.server.core.celery import wake
from polyaxon.server.experiments.history import set_condition
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.ops.timing import ReconcileTimer
from polyaxon.server.scheduler.models import Leadership
from tests.server.reconciling import enqueue
from tests.support.prometheus import figures_in

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]

NEVER = 1e6
BY_ADDRESS = {"Host": "10.244.0.7:8000"}


@pytest.fixture
def scrape(client, settings):
    settings.METRICS_TOKEN = "for-prometheus"
    return lambda: figures_in(client.get("/metrics", headers={"Authorization": "Bearer for-prometheus"}).text)


def test_only_the_metrics_token_or_an_administrators_opens_them(client, settings):
    def status(authorization):
        return client.get("/metrics", headers=BY_ADDRESS | {"Authorization": authorization}).status_code

    admin, user = issue_token(User.objects.create_superuser("root")), issue_token(User.objects.create_user("ada"))
    assert [status(sent) for sent in ("", "Bearer ", "Bearer None", f"Bearer {admin}")] == [401, 401, 401, 200]

    settings.METRICS_TOKEN = "right"
    sent = ("Bearer right", "Basic right", "Bearer righ", "Bearer é", f"Bearer {user}")
    assert list(map(status, sent)) == [200, 401, 401, 401, 403]


def test_probes_are_answered_under_any_host_and_over_http_and_nothing_else_is(client, settings):
    paths = ("/healthz", "/readyz", "/healthz/", "/api/v1/me/", "/login/")
    assert [client.get(path, headers=BY_ADDRESS).status_code for path in paths] == [200, 200, 400, 400, 400]

    settings.SECURE_SSL_REDIRECT = True
    assert [Client().get(path).status_code for path in ("/readyz", "/login/")] == [200, 301]


def test_every_status_is_counted_even_at_zero(scrape, submit):
    submit(), submit()
    Experiment.objects.filter(pk=submit().pk).update(status="failed")

    counts = {status: scrape()[f"polyaxon_experiments:{status}"] for status in Status}

    assert counts == dict.fromkeys(Status, 0) | {"created": 2, "failed": 1}


def test_the_wait_counts_from_joining_the_line_and_not_from_waiting_for_another_run(scrape, submit):
    def queue(experiment, reason, minutes_ago):
        set_condition(experiment, Condition(Status.QUEUED, reason, ""))
        experiment.history.filter(reason=reason).update(created_at=timezone.now() - timedelta(minutes=minutes_ago))

    assert scrape()["polyaxon_queue_length"] == 0
    assert scrape()["polyaxon_queue_wait_seconds"] == 0
    older, newer, admitted = submit(), submit(), submit()
    queue(older, Reason.WAITING_FOR_UPSTREAM, 60)
    queue(older, Reason.AWAITING_ADMISSION, 10)
    queue(older, Reason.WAITING_FOR_QUOTA, 5)
    queue(newer, Reason.AWAITING_ADMISSION, 1)
    queue(admitted, Reason.AWAITING_ADMISSION, 30)
    enqueue(Experiment.objects.exclude(pk=admitted.pk))

    assert scrape()["polyaxon_queue_length"] == 2
    assert 600 <= scrape()["polyaxon_queue_wait_seconds"] < 660


def test_the_times_of_all_workers_add_up_with_no_write_for_each(scrape, django_assert_num_queries):
    one, other = ReconcileTimer(NEVER), ReconcileTimer(NEVER)
    with django_assert_num_queries(0):
        for timer, seconds in [(one, 0.004), (one, 0.5), (other, 0.4), (other, 100)]:
            timer.record(seconds)
    for timer in (one, other, one):
        timer.flush()

    figures = scrape()

    buckets = [figures[f"polyaxon_reconcile_seconds_bucket:{bound}"] for bound in ("0.005", "0.25", "0.5", "30.0")]
    assert buckets == [1, 1, 3, 3]
    assert figures["polyaxon_reconcile_seconds_count"] == 4
    assert figures["polyaxon_reconcile_seconds_sum"] == pytest.approx(100.904)


def test_times_that_the_database_did_not_take_are_stored_later(scrape):
    def refuse_updates(execute, sql, *rest):
        if sql.startswith("UPDATE"):
            raise OperationalError("the disk is full")
        return execute(sql, *rest)

    (timer := ReconcileTimer(NEVER)).record(1)
    with connection.execute_wrapper(refuse_updates):
        timer.flush()
    assert scrape()["polyaxon_reconcile_seconds_count"] == 0

    timer.flush()
    assert scrape()["polyaxon_reconcile_seconds_count"] == 1


def test_staleness_is_infinite_until_a_monitor_has_run(scrape):
    assert scrape()["polyaxon_monitor_staleness_seconds"] == math.inf

    Leadership.objects.create(pk=1, holder="gone", renewed_at=timezone.now() - timedelta(seconds=300))

    assert 299 < scrape()["polyaxon_monitor_staleness_seconds"] < 360


def test_messages_that_no_worker_takes_are_counted(scrape):
    before = scrape()["polyaxon_broker_messages"]

    wake(1), wake(2)

    assert scrape()["polyaxon_broker_messages"] == before + 2


def test_a_scrape_takes_four_queries_however_many_wait(scrape, submit, django_assert_num_queries):
    for _ in range(5):
        set_condition(submit(), Condition(Status.QUEUED, Reason.AWAITING_ADMISSION, ""))
    enqueue(Experiment.objects.all())

    with django_assert_num_queries(4):
        assert scrape()["polyaxon_queue_length"] == 5
