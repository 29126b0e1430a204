import pytest

from polyaxon.server.experiments import actions
from polyaxon.server.experiments.models import Experiment, QueueEntry
from polyaxon.server.experiments.submission import reruns
from polyaxon.server.scheduler.reconciler import reconcile
from tests.server.reconciling import reconciled, to_the_end
from tests.support.platform import polyaxonfile

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.sql]


def output_of(run, name):
    return f"{{{{ experiments.{run}.outputs.{name} }}}}"


def test_a_metric_a_param_and_a_name_hand_on_typed_values_also_to_a_restart(submit):
    earlier = to_the_end(submit(name="tuning", params={"layers": 3}))
    Experiment.objects.update(metrics={"loss": 0.5})
    params = {"n": output_of("tuning", "layers"), "loss": output_of(earlier.pk, "loss")}

    later = to_the_end(
        submit("test {{ n * 2 }}/$LOSS = 6/0.5", params=params, environment={"env": {"LOSS": "{{ loss }}"}})
    )

    assert (later.status, later.params) == ("succeeded", {"n": 3, "loss": 0.5})
    assert to_the_end(reruns.restart(later, later.user)).status == "succeeded"


def test_an_output_that_does_not_exist_is_named(submit):
    earlier = to_the_end(submit())

    later = to_the_end(submit(params={"model": output_of(earlier.pk, "model.pt")}))

    assert (later.reason, later.message) == (
        "upstream_failed",
        f"#{earlier.pk} has no metric, param or file named model.pt",
    )


@pytest.mark.parametrize(
    ("end", "words"),
    [(to_the_end, "whose outputs it needs, failed: master-0 exited with code 3"), (actions.delete, "was deleted")],
)
def test_a_run_fails_without_starting_if_what_it_waits_for_cannot_succeed(submit, end, words):
    earlier = submit("exit 3")
    later = submit(environment={"outputs": {"jobs": [earlier.pk]}})
    assert reconciled(later).reason == "waiting_for_upstream"
    assert not QueueEntry.objects.filter(experiment=later)

    end(earlier)
    reconcile(earlier.pk)

    assert reconciled(later).status == "failed"
    assert later.reason == "upstream_failed"
    assert later.started_at is None
    assert words in later.message


def test_a_run_that_the_submitter_may_not_read_is_as_one_that_does_not_exist(submit, outsider):
    earlier = to_the_end(submit(name="private"))

    for run in (earlier.pk, "ada/private", 10**30):
        content = polyaxonfile("true", environment={"outputs": {"experiments": [run]}})
        response = outsider.post("/api/v1/projects/mallory/experiments/", {"content": content}, "json")
        assert f"experiments.{run}: there is no such run" in response.json()["detail"]


def test_a_run_that_has_failed_is_refused_at_once(submit, ada):
    content = polyaxonfile("true", params={"x": output_of(to_the_end(submit("false")).pk, "x")})

    response = ada.post("/api/v1/projects/ada/experiments/", {"content": content}, "json")

    assert "has failed, so it has no results to hand on" in response.json()["detail"]
