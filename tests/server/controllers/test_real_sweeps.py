"""Sweeps with real trials, which log through `polyaxon.tracking`."""

import json
from collections import Counter
from itertools import accumulate

import pytest

from tests.rig.waiting import wait_until

LOSS = {"name": "loss", "optimization": "minimize"}
EPOCHS = {"name": "epochs", "type": "int"}
ANY_X = {"x": {"uniform": [0, 1]}}


def logging(statement):
    return f"python -c 'from polyaxon import tracking; import os, time; {statement}'"


def trials_of(platform, group):
    return sorted(platform.client.experiments(group=group["id"]), key=lambda trial: trial["id"])


def most_at_once(trials):
    """From when each was stored until it was final, which covers all that it ran."""
    moments = sorted(
        (trial[key], change) for trial in trials for key, change in [("created_at", 1), ("finished_at", -1)]
    )
    return max(accumulate(change for _, change in moments))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("search", "count"),
    [
        ({"random_search": {"n_experiments": 3, "metric": LOSS}}, 3),
        ({"bo": {"n_initial_trials": 2, "n_iterations": 2, "metric": LOSS}}, 4),
        ({"tpe": {"n_initial_trials": 2, "n_experiments": 4, "metric": LOSS}}, 4),
        ({"asha": {"n_experiments": 4, "max_iter": 3, "eta": 3, "resource": EPOCHS, "metric": LOSS}}, 4),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_each_algorithm_runs_to_its_end(local, search, count):
    hptuning = {"matrix": ANY_X, "concurrency": 2, "seed": 1, **search}

    group = local.run(logging("tracking.log_metrics(loss={{ x }})"), kind="group", hptuning=hptuning)

    trials = trials_of(local, group)
    assert (group["status"], group["counts"]) == ("succeeded", {"succeeded": count})
    assert most_at_once(trials) == 2
    assert group["best"]["value"] == min(trial["params"]["x"] for trial in trials)


@pytest.mark.slow
def test_the_best_report_and_the_last_pick_different_winners(local):
    script = logging("[tracking.log_metrics(loss=loss) for loss in (9, 5 - {{ x }}, 5 + {{ x }})]")
    groups = {}
    for score in ("last", "best"):
        search = {"sobol": {"n_experiments": 2, "metric": LOSS | {"score": score}}, "concurrency": 2}
        groups[score] = local.submit(script, kind="group", hptuning={"matrix": {"x": {"values": [1, 3]}}, **search})

    for score, shown in {"last": "loss=6, with x=1", "best": "min.loss=2, with x=3"}.items():
        best = local.end_of(groups[score])["best"]
        assert f"#{best['id']}, {shown}" in local.cli("get", groups[score]).stdout
    table = local.cli("ls", "--group", groups["best"], "-s", "params.x").stdout
    assert [line.split()[-1] for line in table.splitlines()] == ["min.loss", "4", "2"]


def test_a_grid_of_distributed_trials_is_followed_to_its_best(platform):
    hptuning = {"matrix": {"x": {"values": [3, 2]}}, "concurrency": 2, "grid_search": {"metric": LOSS}}
    script = logging('tracking.log_metrics(loss={{ x }} - int(os.environ["RANK"]))')

    result = platform.cli(
        "run", "-f", platform.write(script, workers=1, kind="group", hptuning=hptuning), "--follow", "--json"
    )

    group = json.loads(result.stdout)
    assert result.returncode == 0
    assert (group["best"]["params"], group["best"]["value"]) == ({"x": 2}, 2)
    assert "running: 2 of 2 trials: " in result.stderr
    assert [point["value"] for point in platform.json("metrics", group["best"]["id"])["loss"]] == [2, 1]
    assert f"#{group['best']['id']}, loss=2, with x=2" in platform.cli("get", group["id"]).stdout


def test_a_running_trial_that_lags_is_stopped_and_a_live_sweep_is_steered(local):
    rule = {"metric": "loss", "optimization": "minimize", "policy": {"kind": "median", "evaluation_interval": 2}}
    hptuning = {"matrix": {"x": {"values": [1, 2, 3, 9, 0]}}, "early_stopping": [rule]}
    script = logging("[tracking.log_metrics(loss={{ x }}) for _ in range(2)]; time.sleep(600 * ({{ x }} in (1, 9)))")
    pk = local.submit(script, kind="group", hptuning=hptuning)
    [first] = wait_until(lambda: trials_of(local, {"id": pk}), "the first trial")

    assert local.json("update", pk, "--concurrency", 2, "--max-trials", 4)["sweep"]["max_trials"] == 4
    laggard = wait_until(
        lambda: next((t for t in trials_of(local, {"id": pk})[3:] if t["finished_at"]), None), "its end"
    )
    local.client.stop(first["id"])

    assert (laggard["status"], laggard["reason"], laggard["params"]) == ("stopped", "early_stopped", {"x": 9})
    assert local.end_of(pk)["status"] == "succeeded"
    assert len(trials_of(local, {"id": pk})) == 4
    assert local.leftovers(laggard["id"]) == []


@pytest.mark.extended
@pytest.mark.services
def test_hyperband_keeps_its_concurrency_and_its_state_with_two_workers_that_are_killed(own_platform):
    platform = own_platform(production=True)
    hyperband = {"max_iter": 4, "eta": 2, "resource": EPOCHS, "metric": LOSS, "resume": True}
    script = 'echo {{ epochs }} >> "$POLYAXON_RUN_OUTPUTS_PATH/rungs"; ' + logging("tracking.log_metrics(loss={{ x }})")
    pk = platform.submit(script, kind="group", hptuning={"matrix": ANY_X, "concurrency": 3, "hyperband": hyperband})

    platform.until(pk, lambda seen: seen["counts"].get("succeeded", 0) >= 3)
    for part in platform.commands:
        platform.kill_part(part)
    platform.start_parts()

    group = platform.end_of(pk)
    trials = trials_of(platform, group)
    assert group["counts"] == {"succeeded": 14}
    assert most_at_once(trials) == 3
    assert Counter(trial["params"]["epochs"] for trial in trials) == {1: 4, 2: 5, 4: 5}
    first_rung = [trial for trial in trials if trial["params"]["epochs"] == 1]
    winner = min(first_rung, key=lambda trial: trial["params"]["x"])
    assert platform.saved(winner["id"]) == {"rungs": "1\n2\n4\n"}


@pytest.mark.slow
def test_a_dotted_axis_sets_the_nested_value_that_runs(local):
    params, hptuning = {"optim": {"lr": 0.01, "wd": 0.0}}, {"matrix": {"optim.lr": {"values": [0.1, 0.001]}}}
    cmd = logging("tracking.log_params(tracking.get_params()); print({{ optim.lr }}, {{ optim.wd }})")
    file = local.write(cmd, kind="group", params=params, hptuning=hptuning)

    misspelt = local.cli("run", "-f", file, "-P", "optim.dw=0.5")
    group = local.json("run", "-f", file, "-P", "optim.wd=0.5", "--wait")

    assert misspelt.returncode == 2
    assert "neither has nor uses a param optim.dw" in misspelt.stderr
    trials = trials_of(local, group)
    assert [local.logs(trial["id"], "master-0") for trial in trials] == ["0.1 0.5\n", "0.001 0.5\n"]
    assert [trial["params"] for trial in trials] == [{"optim": {"lr": lr, "wd": 0.5}} for lr in (0.1, 0.001)]
    table = local.cli("ls", "--group", group["id"], "-s", "params.optim.lr").stdout
    assert [line.split()[-1] for line in table.splitlines()] == ["params.optim.lr", "0.001", "0.1"]


@pytest.mark.extended
@pytest.mark.parametrize("where", ["local", pytest.param("unshared", marks=pytest.mark.cluster)])
def test_a_sweep_whose_axis_does_not_reach_the_script_stops(request, where):
    platform, hptuning = request.getfixturevalue(where), {"matrix": {"lr": {"values": [0.1, 0.5, 0.9]}}}

    group = platform.run(logging("tracking.log_params(lr=0.001)"), kind="group", hptuning=hptuning)

    assert group["status"] == "failed"
    assert group["message"].partition(":")[0] == "lr does not reach the script"
    first, _ = trials_of(platform, group)
    table = platform.cli("ls", "--group", group["id"], "-s", "id").stdout
    assert [line.partition("0.001")[2].strip() for line in table.splitlines()[1:]] == ["(given 0.1)", "(given 0.5)"]
    assert "the script logged lr=0.001 (given 0.1)" in platform.cli("get", first["id"]).stdout
