import asyncio
import io
import json
import logging
import subprocess
import sys

import pytest
from django.db import transaction

from polyaxon.backends.base import Attempt
from polyaxon.backends.kubernetes.observe.watcher import Watcher
from polyaxon.lifecycle.statuses import Condition, Reason, Status
from polyaxon.server.experiments.history import record_warning, set_condition
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.ops.logs import JsonFormatter, log_context
from polyaxon.server.scheduler import tasks
from polyaxon.storage.layout import Storage

pytestmark = pytest.mark.usefixtures("database")

logger = logging.getLogger("polyaxon.test")


@pytest.fixture
def logged():
    handler = logging.StreamHandler(stream := io.StringIO())
    handler.setFormatter(JsonFormatter())
    logging.root.addHandler(handler)
    yield lambda: [json.loads(line) for line in stream.getvalue().splitlines()]
    logging.root.removeHandler(handler)


def test_a_record_is_one_line_even_with_an_exception():
    # Not through a logger: pytest would capture the lone surrogate, and xdist cannot pass one on.
    cause = (ValueError, ValueError("the cause"), None)
    made = logger.makeRecord(logger.name, logging.ERROR, "", 0, "two\nlines of %s", ("\udc80",), cause)

    [record] = map(json.loads, JsonFormatter().format(made).encode().splitlines())
    assert record.pop("time").endswith("+00:00")
    assert record == {
        "level": "ERROR",
        "logger": "polyaxon.test",
        "message": "two\nlines of \udc80",
        "exception": "ValueError: the cause",
    }


def test_a_records_own_experiment_wins_over_the_one_at_hand_which_ends_with_its_block(logged):
    with log_context(1):
        logger.info("the group")
        logger.info("its trial", extra={"experiment": 2})
    logger.info("neither")

    assert [record.get("experiment") for record in logged()] == [1, 2, None]


def test_a_reconcile_that_fails_carries_the_id_also_in_celerys_own_record(logged, monkeypatch):
    def fail(pk):
        logger.warning("about to fail")
        raise RuntimeError("broken")

    monkeypatch.setattr("polyaxon.server.scheduler.reconciler.reconcile", fail)
    monkeypatch.setattr(tasks.timer, "record", lambda seconds: None)  # its timer would outlive the test's database

    tasks.reconcile.apply([42])

    assert [(r["logger"], r["experiment"]) for r in logged()] == [("polyaxon.test", 42), ("celery.app.trace", 42)]
    assert logged()[1]["exception"].endswith("RuntimeError: broken")


@pytest.mark.parametrize(("error", "status"), [(RuntimeError("broken"), 500), (ConnectionError("away"), 503)])
def test_a_request_that_fails_under_an_experiments_route_carries_its_id(
    ada, submit, logged, monkeypatch, error, status
):
    def fail(*_):
        raise error

    pk, ada.raise_request_exception = submit().pk, False
    monkeypatch.setattr(Experiment, "from_db", fail)

    assert ada.get(f"/api/v1/experiments/{pk}/logs/").status_code == status
    assert [(r["logger"], r["experiment"]) for r in logged()] == [("django.request", pk)]


def test_changes_of_status_and_warnings_are_logged_once_they_are_stored(
    submit, logged, django_capture_on_commit_callbacks
):
    experiment = submit()
    with django_capture_on_commit_callbacks(execute=True):
        with transaction.atomic():
            set_condition(experiment, Condition(Status.STARTING, Reason.LAUNCHING, "rolled back"))
            transaction.set_rollback(True)
        set_condition(experiment, Condition(Status.RUNNING, Reason.STARTED, "running master-0"))
        record_warning(Attempt(experiment.pk, 1), "master-0: Unhealthy")

    assert [(r["level"], r["experiment"], r["message"]) for r in logged()] == [
        ("INFO", experiment.pk, f"Experiment {experiment.pk} is running (started): running master-0"),
        ("WARNING", experiment.pk, f"Experiment {experiment.pk} has a warning: master-0: Unhealthy"),
    ]


def test_the_watchers_trouble_with_a_pod_carries_its_experiment(logged, tmp_path):
    class Streams:
        async def changes(self, resource, query):
            labels = {"polyaxon/experiment": "7", "polyaxon/attempt": "edited by someone"}
            if resource == "pods":
                yield {"metadata": {"name": "odd", "labels": labels}}, False

        async def aclose(self):
            pass

    asyncio.run(Watcher(Streams(), "test", Storage(tmp_path), listener=None, reachable_nodes={}).run())

    assert [(r["message"], r["experiment"]) for r in logged()] == [("Could not handle a change to the pod odd", 7)]


def test_the_formatter_can_be_imported_before_django_is_set_up():
    subprocess.run([sys.executable, "-c", "import polyaxon.server.ops.logs"], check=True)
