"""Trials of each kind of job, and the ways in which their metrics may go astray."""

import sys
from pathlib import Path

import pytest

from tests.examples.test_katib import X, grid, history, submit, sweep
from tests.support.katib import collector, job

pytestmark = [pytest.mark.slow, pytest.mark.extended]

PRIMARY = ["sh", "-c", f"echo loss={X}; sleep 2"]
OTHER = ["sh", "-c", "echo loss=0"]
ONE = {"x": ("discrete", {"list": ["3"]})}


def kubeflow(kind, key, container, **roles):
    def role(command):
        template = job(command, "python:3.11-slim", name=container)["spec"]["template"]
        del template["spec"]["restartPolicy"]
        return {"replicas": 1, "restartPolicy": "Never", "template": template}

    return {"apiVersion": "kubeflow.org/v1", "kind": kind, "spec": {key: {name: role(roles[name]) for name in roles}}}


def job_set(**commands):
    jobs = [{"name": name, "template": {"spec": job(command)["spec"]}} for name, command in commands.items()]
    return {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "spec": {"replicatedJobs": jobs}}


TRAINER = {"image": "python:3.11-slim", "numNodes": 2, "command": ["sh", "-c", f"echo loss=$$(({X} - PET_NODE_RANK))"]}
TRIALS = {
    "PyTorchJob": (kubeflow("PyTorchJob", "pytorchReplicaSpecs", "pytorch", Worker=OTHER, Master=PRIMARY), {}),
    "TFJob": (kubeflow("TFJob", "tfReplicaSpecs", "tensorflow", Worker=OTHER, Chief=PRIMARY), {}),
    "MPIJob": (
        kubeflow("MPIJob", "mpiReplicaSpecs", "mpi", Launcher=PRIMARY, Worker=None),
        {"mpi-job-role": "launcher"},
    ),
    "TrainJob": (
        {
            "apiVersion": "trainer.kubeflow.org/v1alpha1",
            "kind": "TrainJob",
            "spec": {"runtimeRef": {"name": "torch-distributed"}, "trainer": TRAINER},
        },
        {},
    ),
    "JobSet": (job_set(prepare=OTHER, train=PRIMARY), {"jobset.sigs.k8s.io/replicatedjob-name": "train"}),
}


@pytest.mark.parametrize("kind", TRIALS)
def test_a_distributed_trial_is_scored_by_its_primary_pod_alone(platform, kind):
    trial, labels = TRIALS[kind]

    group, trials = sweep(platform, grid(trial, ONE, template={"primaryPodLabels": labels}))

    assert (group["best"]["value"], history(platform, trials[0])) == (3, [3])


@pytest.mark.parametrize("path", ["", "/var/log/katib-of-a-test/metrics.log"])
def test_every_completion_of_a_job_reports(platform, path):
    script = f"printf 'loss={X}%s' $JOB_COMPLETION_INDEX {path and '>' + path}"
    trial = job(["sh", "-c", script], spec={"completions": 3, "parallelism": 2, "completionMode": "Indexed"})
    source = collector("File" if path else "StdOut", path)
    objective = {"type": "maximize", "objectiveMetricName": "loss"}

    group, _ = sweep(platform, grid(trial, ONE, objective=objective, metricsCollectorSpec=source))

    assert group["best"]["value"] == 32


@pytest.mark.parametrize("policy", ["Never", "OnFailure"])
def test_a_trial_that_is_retried_keeps_the_reports_of_both_tries(platform, policy):
    script = f'cd "$POLYAXON_RUN_OUTPUTS_PATH"; [ -e tried ] || {{ touch tried; echo loss=9; exit 1; }}; echo loss={X}'
    trial = job(["sh", "-c", script], spec={"backoffLimit": 2}, pod={"restartPolicy": policy})

    group, trials = sweep(platform, grid(trial, ONE))

    assert (group["best"]["value"], history(platform, trials[0])) == (3, [9, 3])


@pytest.mark.parametrize("path", ["/var/log/katib-of-a-test/metrics.log", "/logs-of-a-test/inner/metrics.log"])
def test_a_local_script_may_spell_out_the_path_of_its_metrics(local, tmp_path, path):
    (script := tmp_path / "train.py").write_text(
        f"import logging, os, pathlib, shutil, sys\npath = pathlib.Path({path!r})\n"
        "os.makedirs(path.parent, exist_ok=True)\npath.parent.mkdir(parents=True, exist_ok=True)\n"
        "path.with_name('new').write_text(f'loss={sys.argv[1]}\\n')\npath.with_name('new').replace(path)\n"
        "logging.basicConfig(filename=path)\nlogging.warning('loss=7')\n"
        "shutil.copy2(path, path.with_name('copy'), follow_symlinks=False)\n"
    )

    _, trials = sweep(local, grid(job([sys.executable, str(script), X]), metricsCollectorSpec=collector("File", path)))

    assert [history(local, trial) for trial in trials] == [[1, 7], [2, 7]]
    assert not Path(path).parent.exists()


def test_what_a_script_pushes_with_katibs_client_is_its_score(platform):
    """The client is a stand-in with the original's layout, which would fail as that does without its server."""
    script = f"""cd $$(mktemp -d) && [ "$KATIB_TRIAL_NAME" ] && mkdir -p kubeflow/katib/api
        echo 'from kubeflow.katib.api.report_metrics import report_metrics' >kubeflow/katib/__init__.py
        echo 'def report_metrics(metrics, timeout=1): raise RuntimeError' >kubeflow/katib/api/report_metrics.py
        python3 -c 'from kubeflow import katib; [katib.report_metrics(dict(loss=x), timeout=9) for x in ("{X}", 5)]'
    """
    trial = job(["sh", "-c", script], "python:3.11-slim")

    group, trials = sweep(platform, grid(trial, ONE, metricsCollectorSpec=collector("Push")))

    assert (group["best"]["value"], history(platform, trials[0])) == (3, [3, 5])


@pytest.mark.services
def test_a_log_in_a_bucket_is_read_while_it_grows_and_when_it_ends(own_platform, s3, tmp_path):
    platform, go = own_platform(POLYAXON_STORAGE_URL=s3.new_url(), **s3.env), tmp_path / "go"
    bar = r"printf '\033[32mloss=9\033[0m\r\033[Kloss=8\r'"
    script = f"{bar}; echo; until [ -e {go} ]; do sleep 0.05; done; printf loss={X}"
    pk = submit(platform, grid(job(["sh", "-c", script]), ONE))
    platform.until(pk, lambda group: group["counts"].get("running"))
    trial = platform.json("ls", "--group", pk)[0]
    platform.until(trial["id"], lambda seen: seen["metrics"].get("loss") == 8)

    go.touch()

    assert platform.end_of(pk)["best"]["value"] == 3
    assert history(platform, trial) == [9, 8, 3]
