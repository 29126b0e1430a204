"""Scripts that were written for MLflow alone, with `mlflow.autolog()`, run as jobs."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.server.integrations.mlflow.side_by_side import QUIET

pytestmark = [pytest.mark.frameworks, pytest.mark.extended]

LOOP = """
import json
import mlflow
from sklearn.datasets import load_wine
from sklearn.tree import DecisionTreeClassifier

mlflow.set_experiment("wine")
mlflow.autolog()
X, y = load_wine(return_X_y=True)
for depth in (1, 5):
    with mlflow.start_run(run_name=f"depth {depth}"):
        DecisionTreeClassifier(max_depth=depth, random_state=0).fit(X, y)
        mlflow.log_text(str(depth), "depth.txt")
found = mlflow.search_runs(experiment_names=["wine"], order_by=["metrics.training_score DESC"])
best = mlflow.sklearn.load_model(f"runs:/{found.run_id[0]}/model")
print("found", json.dumps([list(found["tags.mlflow.runName"]), list(found.status), best.max_depth]))
"""

XGBOOST = """
import mlflow, numpy, xgboost

mlflow.autolog(log_models=False)
data = xgboost.DMatrix(numpy.arange(20).reshape(10, 2), numpy.arange(10))
xgboost.train({"eta": 0.5, "nthread": 1}, data, 3, evals=[(data, "train")])
"""

LIGHTNING = """
import lightning, mlflow, torch

mlflow.autolog(log_models=False)

class Line(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def training_step(self, batch, index):
        self.log("loss", loss := self.layer(batch).square().mean())
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.5)

lightning.Trainer(max_epochs=3, logger=False).fit(Line(), torch.utils.data.DataLoader(torch.ones(2, 1)))
"""

KERAS = """
import keras, mlflow, numpy

mlflow.autolog(log_models=False)
model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
model.compile(keras.optimizers.SGD(0.5), "mse")
model.fit(numpy.ones((4, 1)), numpy.ones(4), epochs=3, verbose=0)
"""

BEYOND_CLASSIC = """
import mlflow
from mlflow.deployments import get_deploy_client

@mlflow.trace
def predict(x):
    return x + 1

with mlflow.start_run(log_system_metrics=True):
    mlflow.log_metric("answer", predict(1))
    mlflow.flush_trace_async_logging()
    while "system/cpu_utilization_percentage" not in mlflow.get_run(mlflow.active_run().info.run_id).data.metrics:
        pass
for call in (
    lambda: mlflow.search_traces(),
    lambda: mlflow.genai.register_prompt("greeting", "Hello"),
    lambda: get_deploy_client(mlflow.get_tracking_uri()).list_endpoints(),
):
    try:
        call()
    except Exception as error:
        print("refused:", error)
"""


@pytest.fixture
def python_of(framework_path):
    """Pods see it at the same path."""
    return lambda framework: shutil.which("python", path=framework_path(framework))


def succeeded(platform, python, script, **env):
    run = platform.run(f"{python} train.py", files={"train.py": script}, environment={"env": QUIET | env})
    assert run["status"] == "succeeded", platform.logs(run["id"])
    return run, platform.logs(run["id"])


@pytest.mark.parametrize("where", ["local", pytest.param("unshared", marks=pytest.mark.cluster)])
def test_each_run_of_a_loop_has_its_own_metrics_plots_and_model(request, python_of, where):
    platform = request.getfixturevalue(where)

    job, log = succeeded(platform, python_of("mlflow"), LOOP)

    assert "Encountered unexpected error" not in log
    assert json.loads(log.rpartition("found ")[2]) == [["depth 5", "depth 1"], ["FINISHED"] * 2, 5]
    shallow, deep = (platform.get(run["id"]) for run in job["runs"]["results"])
    for depth, run in ((1, shallow), (5, deep)):
        assert (run["name"], run["status"], run["params"]["max_depth"]) == (f"depth {depth}", "succeeded", depth)
        assert platform.client.preview(run["id"], "depth.txt")["text"] == str(depth)
        assert "training_confusion_matrix.png" in {file["path"] for file in platform.client.outputs(run["id"])}
    assert shallow["metrics"]["training_score"] < deep["metrics"]["training_score"] == 1
    assert re.findall(r"View run (.*) at: (.*)/mlflow/experiments/\d+/runs/[0-9a-f]{32}/\n", log) == [
        (name, platform.client.url) for name in ("depth 1", "depth 5")
    ]
    assert (job["metrics"], job["params"], platform.saved(job["id"])) == ({}, {}, {})
    table = [line.split()[:5] for line in platform.cli("get", job["id"]).stdout.splitlines()]
    assert [str(deep["id"]), "depth", "5", "succeeded", "5"] in table


@pytest.mark.parametrize(
    ("framework", "script", "metric", "param"),
    [
        pytest.param("mlflow", XGBOOST, "train-rmse", "eta", id="xgboost"),
        pytest.param("mlflow", LIGHTNING, "loss", "lr", id="lightning"),
        pytest.param("keras", KERAS, "loss", "opt_learning_rate", id="keras"),
    ],
)
def test_autolog_records_a_frameworks_training_into_its_job(local, python_of, framework, script, metric, param):
    (xgboost,) = Path(python_of("xgboost")).parents[1].glob("lib/python3.??/site-packages")
    prelude = f"import sys; sys.path.append({str(xgboost)!r})\n"

    job, log = succeeded(local, python_of(framework), prelude + script)

    assert "Encountered unexpected error" not in log
    assert [point["step"] for point in local.json("metrics", job["id"])[metric]] == [0, 1, 2]
    assert (job["params"][param], job["runs"]) == (0.5, None)


def test_traces_prompts_and_the_gateway_are_refused_and_the_training_goes_on(local, python_of):
    env = {"MLFLOW_SYSTEM_METRICS_SAMPLING_INTERVAL": "0.2"}

    job, log = succeeded(local, python_of("mlflow"), BEYOND_CLASSIC, **env)

    refusals = [line for line in log.splitlines() if "refused:" in line]
    assert ["prompts" in line.lower() for line in refusals] == [True] * 3, log
    assert job["metrics"]["answer"] == 2
