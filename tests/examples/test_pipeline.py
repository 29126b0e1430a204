import tarfile
from datetime import datetime, time
from zoneinfo import ZoneInfo

import pytest

from tests.examples.running import EXAMPLES, Run

pytestmark = [pytest.mark.frameworks, pytest.mark.extended, pytest.mark.timeout(900)]

FOLDER = EXAMPLES / "pipeline"
STEPS = ["prepare", "train", "evaluate", "report"]


@pytest.fixture
def submit(framework_path):
    def submit(platform, *overrides, model="circle"):
        files = [word for file in (FOLDER / "polyaxonfile.yaml", *overrides) for word in ("-f", file)]
        variables = ["--env", "OMP_NUM_THREADS=1", "--env", f"MODEL_NAME={model}"]
        return platform.json("run", *files, *variables, env={"PATH": framework_path("pytorch")})["id"]

    return submit


@pytest.mark.parametrize("where", ["local", pytest.param("unshared", marks=pytest.mark.cluster)])
def test_the_best_trials_model_is_registered_and_a_second_run_reuses_the_data(request, where, submit):
    platform = request.getfixturevalue(where)

    first = steps_of(platform, submit(platform))
    first_accuracy = check_results(platform, first, version=1)
    second = steps_of(platform, submit(platform))
    second_accuracy = check_results(platform, second, version=2)

    assert [step["reused"] for step in first.values()] == [None] * 4
    assert [step["reused"] for step in second.values()] == [first["prepare"]["experiment"], None, None, None]
    assert platform.get(second["prepare"]["experiment"])["jobs"] == []
    assert second_accuracy == first_accuracy


def test_a_firing_takes_its_due_date_and_registers_no_model_that_is_too_poor(local, submit, override):
    too_strict = override(params={"min_accuracy": 1.01})
    schedule = submit(local, FOLDER / "nightly.yaml", too_strict, model="too-poor")
    next_at = local.get(schedule)["schedule"]["next_at"]

    firing = local.client.fire(schedule)
    steps = steps_of(local, firing["run"]["id"])
    local.client.stop(schedule)

    day = in_berlin(firing["due_at"]).date()
    assert in_berlin(next_at).time() in (time(2), time(3))  # 02:00 does not exist on one night of the year
    assert f"2000 points to train on for {day}" in local.logs(steps["prepare"]["experiment"])
    assert steps["evaluate"]["message"] == "its condition is false: steps.train.outputs.accuracy >= min_accuracy"
    assert f"{day} - train succeeded, evaluate skipped" in local.logs(steps["report"]["experiment"])
    assert "too-poor" not in [model["name"] for model in local.client.models()]


def steps_of(platform, pipeline):
    ended = platform.end_of(pipeline, timeout=400)
    steps = {step["name"]: step for step in platform.client.steps(pipeline)}
    assert ended["status"] == "succeeded", ended["message"]
    assert list(steps) == STEPS
    return steps


def check_results(platform, steps, version):
    """Returns the accuracy on the test data."""
    client, runs = platform.client, {name: step["experiment"] for name, step in steps.items()}
    trials = {trial["params"]["lr"]: client.get(trial["id"]) for trial in client.experiments(group=runs["train"])}
    accuracies = {lr: trial["metrics"]["accuracy"] for lr, trial in trials.items()}
    assert accuracies[0.5] > 0.9 > max(accuracies[0.005], accuracies[0.0001])
    for trial in trials.values():
        assert [job["name"] for job in trial["jobs"]] == ["master-0", "worker-0"]
        assert Run({}, platform.logs(trial["id"])).with_equal_weights() == ["rank 0", "rank 1"]

    registered = client.model_version(f"circle/{version}")
    weights = only_file(client.model_archive(registered["id"]))
    saved = {lr: client.outputs_archive(trial["id"], "working-folder/model.pt") for lr, trial in trials.items()}
    assert [lr for lr, archive in saved.items() if only_file(archive) == weights] == [0.5]
    assert (registered["experiment"], registered["tags"]) == (runs["evaluate"], {"trial": str(trials[0.5]["id"])})

    accuracy = client.get(runs["evaluate"])["metrics"]["test_accuracy"]
    assert accuracy > 0.9
    assert f"trial {trials[0.5]['id']}: accuracy {accuracy:.1%} on 500 samples" in platform.logs(runs["evaluate"])
    assert "2026-01-31 - train succeeded, evaluate succeeded" in platform.logs(runs["report"])
    return accuracy


def only_file(archive):
    with archive as stream, tarfile.open(fileobj=stream, mode="r|*") as tar:
        [content] = [tar.extractfile(member).read() for member in tar if member.isfile()]
    return content


def in_berlin(text):
    return datetime.fromisoformat(text).astimezone(ZoneInfo("Europe/Berlin"))
