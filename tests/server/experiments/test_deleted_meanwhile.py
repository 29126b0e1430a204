"""A run may be deleted between two queries of a request that writes to it."""

from itertools import count

import pytest
from django.db import connection

from polyaxon.server.experiments.models import Experiment, OutputsFolder

# Foreign keys are checked at the commit.
pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.django_db(transaction=True), pytest.mark.sql]

METRIC = {"key": "loss", "value": 1, "step": 0, "timestamp": 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "route", "body"),
    [
        ("patch", "v1/experiments/{}/", {"name": "other"}),
        ("delete", "v1/experiments/{}/", {}),
        ("put", "v1/experiments/{}/bookmark/", {}),
        ("post", "v1/experiments/{}/stop/", {}),
        ("post", "v1/experiments/{}/restart/", {}),
        ("post", "v1/experiments/{}/resume/", {}),
        ("get", "2.0/mlflow/runs/get", {}),
        ("post", "2.0/mlflow/runs/update", {"run_name": "other"}),
        ("post", "2.0/mlflow/runs/log-batch", {"metrics": [METRIC], "params": [{"key": "lr", "value": "1"}]}),
    ],
)
def test_the_request_is_carried_out_or_says_that_the_run_is_gone(answers_to, method, route, body):
    *crossed, undisturbed = answers_to(method, route, body)

    assert undisturbed.status_code < 300
    assert len(crossed) > 0
    for answer in crossed:
        assert answer.status_code < 300 or answer.status_code in (404, 409), answer.content


def test_a_restart_says_what_became_of_the_run(answers_to):
    answers = list(answers_to("post", "v1/experiments/{}/restart/", {}))

    assert {answer.status_code for answer in answers} == {201, 404, 409}
    assert {
        (404, "The experiment has just been deleted."),
        (409, "This request crossed with a deletion, so it was not carried out. Try it again."),
    } <= {(answer.status_code, answer.json().get("detail")) for answer in answers}


def test_a_deletion_that_was_accepted_succeeds_though_a_worker_ends_it_first(answers_to):
    statuses = [answer.status_code for answer in answers_to("delete", "v1/experiments/{}/", {})]

    accepted = statuses[statuses.index(204) :]
    assert len(accepted) > 5
    assert set(accepted) == {204}


@pytest.fixture
def answers_to(ada, submit):
    """One for each moment at which the run can be deleted, and last the one without a deletion."""

    def ask(method, route, body):
        for chosen in count():
            run = submit()
            Experiment.objects.filter(pk=run.pk).update(status="failed")
            named = {"run_id": run.uuid.hex} if "mlflow" in route else {}
            deleter = Deleter(run, chosen)
            with connection.execute_wrapper(deleter):
                answer = getattr(ada, method)(f"/api/{route.format(run.pk)}", body | named, "json")
            yield answer
            if not deleter.has_deleted:
                return

    return ask


class Deleter:
    """Deletes before the chosen query. A transaction's locks keep others out, so only its first query counts."""

    def __init__(self, run, chosen):
        self._run, self._left, self._was_atomic, self.has_deleted = run, chosen, False, False

    def __call__(self, execute, *arguments):
        is_inside = self._was_atomic and connection.in_atomic_block
        self._was_atomic = connection.in_atomic_block
        if not (is_inside or self.has_deleted):
            self._left -= 1
            if self._left < 0:
                self.has_deleted = True
                Experiment.objects.filter(pk=self._run.pk).delete()
                OutputsFolder.objects.filter(experiments=None).delete()
        return execute(*arguments)
