import json

import pytest

from tests.examples.running import EXAMPLES, Run

FOLDER = EXAMPLES / "polyaxon2"


def run(platform, *words):
    result = platform.cli("run", *words, "-u", "--wait", "--json", cwd=FOLDER)
    assert result.stdout, result.stderr
    experiment = json.loads(result.stdout)
    assert experiment["status"] == "succeeded", f"{experiment['message']}\n{platform.logs(experiment['id'])}"
    return experiment


@pytest.mark.slow
def test_the_component_learns_and_keeps_its_model(platform):
    job = run(platform, "-f", "component.yaml", "-P", "lr=0.1")

    accuracy, samples = Run({}, platform.logs(job["id"])).last_report()
    assert (accuracy > 90, samples) == (True, 200)
    assert (job["params"]["lr"], job["metrics"]["accuracy"]) == (0.1, pytest.approx(accuracy / 100))
    assert len(json.loads(platform.saved(job["id"])["model.json"])["units"]) == 8


@pytest.mark.slow
@pytest.mark.extended
def test_the_grid_runs_the_component_with_a_preset(platform):
    group = run(platform, "-f", "grid.yaml", "-f", "small.yaml")

    trials = {trial["params"]["hidden"]: trial for trial in platform.json("ls", "--group", group["id"])}
    assert trials[1]["metrics"]["accuracy"] < 0.8 < 0.9 < trials[8]["metrics"]["accuracy"]
    assert platform.get(trials[8]["id"])["total_resources"]["cpu"] == {"requests": 0.1}


@pytest.mark.slow
@pytest.mark.extended
def test_the_dag_hands_its_model_on_and_is_reused_the_second_time(anywhere):
    first, second = (anywhere.client.steps(run(anywhere, "-f", "dag.yaml")["id"]) for _ in range(2))

    assert anywhere.get(first[1]["experiment"])["logged_outputs"]["area"] == pytest.approx(1.88, abs=0.2)
    assert "The model's circle has an area of " in anywhere.logs(first[2]["experiment"])
    assert [step["reused"] for step in second] == [step["experiment"] for step in first]
