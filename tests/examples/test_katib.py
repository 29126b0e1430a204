import base64
import json
from pathlib import Path

import pytest

from tests.examples.running import EXAMPLES
from tests.support.event_files import scalar
from tests.support.katib import collector, experiment, job

pytestmark = pytest.mark.slow

X = "${trialParameters.x}"
ONE_TO_TWO = {"x": ("int", {"min": "1", "max": "2"})}


def submit(platform, *documents):
    client = platform.client
    return client.submit(client.me()["default_project"], "\n---\n".join(map(json.dumps, documents)))["id"]


def sweep(platform, *documents):
    group = platform.end_of(submit(platform, *documents), timeout=120)
    assert group["status"] == "succeeded", group["message"]
    return group, sorted(platform.json("ls", "--group", group["id"]), key=lambda trial: trial["id"])


def history(platform, trial, name="loss"):
    return [point["value"] for point in platform.client.metrics(trial["id"])[name]]


def grid(trial, space=ONE_TO_TWO, **spec):
    return experiment(trial, space=space, algorithm="grid", maxTrialCount=None, **spec)


@pytest.mark.extended
def test_the_example_tunes_a_network_by_what_it_prints(platform):
    folder = EXAMPLES / "katib"

    group = platform.json("run", "-f", folder / "experiment.yaml", "--code", folder, "--wait")

    assert group["counts"] == {"succeeded": 6}, group["message"]
    curves = [history(platform, trial, "accuracy") for trial in platform.json("ls", "--group", group["id"])]
    assert {len(curve) for curve in curves} == {20}
    assert group["best"]["value"] == max(map(max, curves)) > 0.97
    assert min(map(max, curves)) < 0.95


@pytest.mark.extended
def test_it_finds_the_lowest_point_of_a_bowl_by_each_trials_best_report(platform):
    """The last report is misleading: it is lowest at another point."""
    script = f"x={X} y=${{trialParameters.y}}; echo loss=$$(( (x-2)*(x-2) + (y+1)*(y+1) + 1 )); echo loss=9$x >&2"
    space = {"x": ("int", {"min": "1", "max": "3"}), "y": ("discrete", {"list": ["0", "-1"]})}

    group, trials = sweep(platform, grid(job(["sh", "-c", script]), space))

    best = next(trial for trial in trials if trial["id"] == group["best"]["id"])
    assert (len(trials), best["params"], group["best"]["value"]) == (6, {"x": 2, "y": -1}, 1)


def test_cmaes_reaches_its_goal_near_the_lowest_point_of_a_bowl(local):
    program = f'BEGIN {{ print "loss=" ({X} - 0.3)^2 + (${{trialParameters.y}} - 0.8)^2 }}'
    space = dict.fromkeys("xy", ("double", {"min": "0", "max": "1"}))
    objective = {"type": "minimize", "objectiveMetricName": "loss", "goal": 0.005}
    search = {"algorithm": "cmaes", "settings": {"random_state": "1"}, "maxTrialCount": 60, "parallelTrialCount": 1}

    group, trials = sweep(local, experiment(job(["awk", f"'{program}'"]), space=space, objective=objective, **search))

    assert len(trials) < 60
    assert group["best"]["id"] == trials[-1]["id"]
    assert trials[-1]["params"] == {"x": pytest.approx(0.3, abs=0.071), "y": pytest.approx(0.8, abs=0.071)}


@pytest.mark.extended
@pytest.mark.parametrize(("form", "line"), [("TEXT", "loss=%s"), ("JSON", '{"loss": "%s"}')])
def test_each_trial_has_a_metrics_file_of_its_own(platform, form, line):
    path = "/var/log/katib-of-a-test/metrics.log"
    trial = job(["sh", "-c", f"printf '{line}\\n' {X} 1{X} >>{path}; echo loss=0"])

    _, trials = sweep(platform, grid(trial, metricsCollectorSpec=collector("File", path, format=form)))

    assert [history(platform, trial) for trial in trials] == [[1, 11], [2, 12]]
    assert not Path(path).parent.exists()


@pytest.mark.extended
def test_events_are_read_from_a_folder_outside_the_outputs_that_a_config_maps_script_writes(platform):
    events = base64.b64encode(scalar("loss", 0.5, 1) + scalar("loss", 0.25, 2)).decode()
    script = f"cd /logs-of-a-test && echo {events} | base64 -d >test/events.out.tfevents.1.host"
    scripts = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "code"}, "data": {"train.sh": script}}
    trial = job(
        ["sh", "/scripts/train.sh", X],
        volumeMounts=[{"name": "code", "mountPath": "/scripts"}],
        pod={"volumes": [{"name": "code", "configMap": {"name": "code"}}]},
    )
    source = collector("TensorFlowEvent", "/logs-of-a-test/test")

    _, trials = sweep(platform, experiment(trial, metricsCollectorSpec=source), scripts)

    assert history(platform, trials[0]) == [0.5, 0.25]


@pytest.mark.cluster
@pytest.mark.extended
@pytest.mark.parametrize(("kind", "target"), [("StdOut", ""), ("File", ">/var/log/katib/metrics.log")])
def test_a_container_with_no_command_and_no_python_reports(kubernetes, kind, target):
    trial = job(None, args=["sh", "-c", f"echo loss={X} {target}"])

    _, trials = sweep(kubernetes, grid(trial, metricsCollectorSpec={"collector": {"kind": kind}}))

    assert [history(kubernetes, trial) for trial in trials] == [[1], [2]]


@pytest.mark.extended
def test_medianstop_ends_a_trial_that_would_never_end(platform):
    script = f"echo loss={X}; echo loss={X}; [ {X} = 1 ] || sleep 1000"
    settings = [{"name": "min_trials_required", "value": "1"}, {"name": "start_step", "value": "2"}]
    rule = {"algorithmName": "medianstop", "algorithmSettings": settings}

    _, trials = sweep(platform, grid(job(["sh", "-c", script]), earlyStopping=rule, parallelTrialCount=1))

    assert [trial["status"] for trial in trials] == ["succeeded", "stopped"]


@pytest.mark.extended
def test_a_point_is_stored_once_through_the_servers_death(own_platform, backend):
    platform = own_platform(backend)
    script = f"echo loss={X}; echo loss=2; sleep 8; echo loss=3"
    pk = submit(platform, experiment(job(["sh", "-c", script]), space={"x": ("discrete", {"list": ["1"]})}))
    platform.until(pk, lambda group: group["counts"].get("running"))
    trial = platform.json("ls", "--group", pk)[0]
    platform.until(trial["id"], lambda seen: seen["metrics"].get("loss"))

    platform.kill_server()

    assert platform.end_of(pk)["status"] == "succeeded"
    assert history(platform, trial) == [1, 2, 3]


def test_a_local_trial_that_names_its_metrics_file_nowhere_is_refused(local, tmp_path):
    (file := tmp_path / "katib.json").write_text(json.dumps(experiment(metricsCollectorSpec=collector("File"))))

    result = local.cli("run", "-f", file)

    assert result.returncode == 2
    assert "no argument or variable names /var/log/katib/metrics.log" in result.stderr
