"""The real MLflow client, and Lightning's logger on top of it."""

import json
import os
import re
import shutil
import subprocess

import pytest

from tests.rig.waiting import wait_until

pytestmark = [pytest.mark.frameworks, pytest.mark.extended]

QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}

LIGHTNING = """
import pytorch_lightning as lightning
import torch
from pytorch_lightning.loggers import MLFlowLogger

class Line(lightning.LightningModule):
    def __init__(self, rate):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(1, 1)

    def training_step(self, batch, index):
        self.log("seen", index + 1.0)
        return self.layer(batch).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.hparams.rate)

trainer = lightning.Trainer(
    logger=MLFlowLogger(run_name="line"), max_epochs=1, log_every_n_steps=1, enable_checkpointing=False
)
trainer.fit(Line(0.05), torch.utils.data.DataLoader(torch.ones(3, 1)))
"""

IN_A_JOB = """
import os
import mlflow

rank = int(os.environ["RANK"])
mlflow.set_experiment("any name/at all")
with mlflow.start_run():
    mlflow.log_metric("loss", rank + 0.5, step=7)
    if rank == 0:
        mlflow.log_params({"lr": 0.1, "layers": [8, 4]})
        mlflow.set_tag("stage", "dev")
        mlflow.log_text("fine", "notes/result.txt")
        with mlflow.start_run(run_name="fold", nested=True):
            mlflow.log_metric("score", float("nan"))
with mlflow.start_run(run_id=os.environ["POLYAXON_EXPERIMENT_UUID"]):
    mlflow.log_metric("score", 2)
"""

SAVES_FIRST = """
import os, pathlib
import mlflow

model = pathlib.Path(os.environ["POLYAXON_RUN_OUTPUTS_PATH"], "model.txt")
for number in os.environ["NUMBERS"]:
    model.write_text(number)
    with mlflow.start_run():
        mlflow.log_artifact(model)
"""

REWRITES = """
import os, pathlib, time
import mlflow

model, output = pathlib.Path("model.txt"), pathlib.Path(os.environ["POLYAXON_RUN_OUTPUTS_PATH"], "model.txt")
with mlflow.start_run():
    model.write_text("1")
    mlflow.log_artifact(model)
output.write_text("second")
job = os.environ["POLYAXON_EXPERIMENT_UUID"]
while 6 not in [file.file_size for file in mlflow.MlflowClient().list_artifacts(job)]:
    time.sleep(0.5)
with mlflow.start_run():
    mlflow.log_artifact(output)
"""

REOPENS = """
import os, pathlib
import mlflow

checkpoint = pathlib.Path(os.environ["POLYAXON_RUN_OUTPUTS_PATH"], "run-id")
earlier = checkpoint.read_text() if checkpoint.exists() else None
mlflow.set_experiment("goes on")
with mlflow.start_run(run_id=earlier) as run:
    checkpoint.write_text(run.info.run_id)
    mlflow.log_param("lr", 0.1)
    mlflow.log_metric("epochs", epochs := 2 if earlier else 1)
    mlflow.log_text(str(epochs), "epochs.txt")
    assert mlflow.artifacts.load_text(mlflow.get_artifact_uri("epochs.txt")) == str(epochs)
    model = mlflow.pyfunc.log_model(name="model", python_model=lambda rows: rows, pip_requirements=[])
    assert mlflow.register_model(f"runs:/{run.info.run_id}/model", "goes-on").source == model.model_uri
    assert max(mlflow.get_logged_model(model.model_id).metrics, key=lambda point: point.timestamp).value == epochs
"""

RANK_0_IS_LATE = """
import os
import mlflow
import torch.distributed as dist

dist.init_process_group("gloo")
if os.environ["RANK"] == "0":
    dist.barrier()
with mlflow.start_run():
    if os.environ["RANK"] == "0":
        mlflow.log_metric("loss", 0.5)
    else:
        dist.barrier()
    dist.barrier()
dist.destroy_process_group()
"""

ON_A_LAPTOP = """
import json
import mlflow

mlflow.set_experiment("On a laptop")
run = mlflow.start_run(run_name="sketch").info.run_id
mlflow.log_param("lr", "0.10")
mlflow.log_metrics({"loss": float("-inf")}, step=1, synchronous=False).wait()
mlflow.log_text("kept", "a/b c.txt")
mlflow.end_run("FAILED")

client = mlflow.MlflowClient()
try:
    client.search_traces(locations=[client.get_run(run).info.experiment_id])
except mlflow.MlflowException as error:
    refusal = error.error_code
found, history = client.get_run(run), [(point.step, point.value) for point in client.get_metric_history(run, "loss")]
client.download_artifacts(run, "a", ".")
print(json.dumps([found.info.status, found.data.params, history, refusal]))
"""


@pytest.fixture
def python(framework_path):
    """Pods see it at the same path."""
    return shutil.which("python", path=framework_path("mlflow"))


@pytest.mark.parametrize("where", ["local", pytest.param("unshared", marks=pytest.mark.cluster)])
def test_the_client_and_lightnings_logger_record_into_a_managed_experiment(request, python, where):
    platform, files = request.getfixturevalue(where), {"train.py": IN_A_JOB, "fit.py": LIGHTNING}
    cmd = f'if [ "$RANK" = 0 ]; then {python} fit.py; fi; {python} train.py'

    run = platform.run(cmd, files=files, workers=1, params={"layers": [8, 4], "lr": 0.3}, environment={"env": QUIET})

    assert run["status"] == "succeeded", platform.logs(run["id"])
    assert (run["name"], run["tags"]) == ("line", ["stage=dev"])
    assert run["params"] == {"layers": [8, 4], "lr": 0.1, "rate": 0.05}
    assert run["param_conflicts"] == {"lr": {"given": 0.3, "logged": 0.1}}
    assert platform.saved(run["id"]) == {"notes/result.txt": "fine"}
    points = platform.json("metrics", run["id"])
    assert [(point["step"], point["value"]) for point in points["seen"]] == [(0, 1), (1, 2), (2, 3)]
    assert {point["job"]: point["value"] for point in points["loss"]} == {"master-0": 0.5, "worker-0": 1.5}
    children = platform.json("ls", "--group", run["id"])
    assert {child["name"]: (child["status"], child["metrics"]) for child in children} == {
        "fold": ("succeeded", {"score": "NaN"}),
    }
    assert run["metrics"]["score"] == 2


def test_each_run_keeps_the_model_that_was_saved_for_it_and_no_copy_outlasts_the_job(local, python):
    single, loop = (
        local.run(f"{python} a.py", files={"a.py": SAVES_FIRST}, environment={"env": QUIET | {"NUMBERS": numbers}})
        for numbers in ("1", "12")
    )

    assert [local.saved(run["id"]) for run in (single, *loop["runs"]["results"])] == [{"model.txt": n} for n in "112"]
    wait_until(lambda: not list((local.storage / "aside").iterdir()), "the copies' removal")


@pytest.mark.parametrize("where", ["local", pytest.param("unshared", marks=pytest.mark.cluster)])
def test_a_run_keeps_what_it_logged_though_the_job_saves_another_file_there_before_the_next(request, python, where):
    platform = request.getfixturevalue(where)

    job = platform.run(f"{python} a.py", files={"a.py": REWRITES}, environment={"env": QUIET})

    assert job["status"] == "succeeded", platform.logs(job["id"])
    saved = [platform.saved(run["id"])["model.txt"] for run in (*job["runs"]["results"], job)]
    assert saved == ["1", "second", "second"]


def test_a_restart_with_a_copy_reopens_the_run_in_its_checkpoint(local, python):
    origin = local.run(f"{python} a.py", files={"a.py": REOPENS}, environment={"env": QUIET})

    copy = local.end_of(local.json("restart", "--copy", origin["id"])["id"])

    assert (origin["status"], copy["status"]) == ("succeeded",) * 2, local.logs(copy["id"])
    assert [(local.get(run["id"])["metrics"], local.saved(run["id"])["epochs.txt"]) for run in (origin, copy)] == [
        ({"epochs": 1}, "1"),
        ({"epochs": 2}, "2"),
    ]
    assert [point["value"] for point in local.json("metrics", copy["id"])["epochs"]] == [2]


def test_under_torchrun_the_job_shows_rank_0s_metrics_though_another_rank_began_its_run_first(local, python):
    cmd = f"{python} -m torch.distributed.run --standalone --nproc-per-node 2 a.py"

    job = local.run(cmd, files={"a.py": RANK_0_IS_LATE}, environment={"env": QUIET})

    assert job["status"] == "succeeded", local.logs(job["id"])
    assert (job["metrics"], job["tags"], job["runs"]["count"]) == ({"loss": 0.5}, [], 1)


def test_the_client_records_a_run_from_a_laptop_and_reads_it_back(local, python, tmp_path):
    assert local.client.me()
    server = {
        "MLFLOW_TRACKING_URI": local.home.running_server().url,
        "MLFLOW_TRACKING_TOKEN": local.home.token_file.read_text().strip(),
    }

    done = subprocess.run(
        [python, "-c", ON_A_LAPTOP], env=os.environ | QUIET | server, cwd=tmp_path, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    link = re.escape(server["MLFLOW_TRACKING_URI"]) + "/#/experiments/[0-9]+/runs/[0-9a-f]{32}\n"
    assert re.search(f"View run sketch at: {link}", done.stdout)  # the form that the browser's test follows
    read_back = json.loads(done.stdout.splitlines()[-1])
    assert read_back == ["FAILED", {"lr": "0.10"}, [[1, float("-inf")]], "ENDPOINT_NOT_FOUND"]
    assert (tmp_path / "a/b c.txt").read_text() == "kept"
    (project,) = (one["name"] for one in local.json("project", "ls") if one["name"].startswith("On-a-laptop-"))
    (run,) = local.json("ls", "-p", project, "-q", "params.lr:>0.01")
    assert (run["name"], run["status"], run["metrics"]) == ("sketch", "failed", {"loss": "-Infinity"})
