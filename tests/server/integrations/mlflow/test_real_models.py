"""Scripts that were written for MLflow log, register and load their models in real jobs."""

import shutil

import pytest

from tests.server.integrations.mlflow.side_by_side import QUIET

pytestmark = [pytest.mark.frameworks, pytest.mark.extended]

FIT = """
    import mlflow, numpy
    from sklearn.linear_model import LinearRegression

    mlflow.set_experiment("lines")
    x = numpy.array([[0.0], [1.0], [2.0]])
    for slope in (2, 3):
        with mlflow.start_run(run_name=f"slope {slope}"):
            line = LinearRegression().fit(x, slope * x[:, 0])
            options = {"pip_requirements": [], "serialization_format": "cloudpickle"}
            logged = mlflow.sklearn.log_model(line, name="model", registered_model_name="fitted", **options)
    mlflow.MlflowClient().set_registered_model_alias("fitted", "champion", logged.registered_model_version)
"""
PREDICT = """
    import mlflow, numpy

    with mlflow.start_run():
        for uri in ("models:/fitted@champion", "models:/fitted/1"):
            prediction = mlflow.pyfunc.load_model(uri).predict(numpy.array([[10.0]]))[0]
            mlflow.log_metric(uri[-1], round(prediction))
"""
TRAINER = """
    import sys
    import torch
    from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments, set_seed

    set_seed(0)
    sizes = dict(vocab_size=4, hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
    model = BertForSequenceClassification(BertConfig(**sizes, hidden_dropout_prob=0, attention_probs_dropout_prob=0))
    data = [{"input_ids": torch.tensor([1 + n % 2] * 3), "labels": n % 2} for n in range(16)]
    arguments = TrainingArguments(
        "out", learning_rate=float(sys.argv[1]), max_steps=30, save_steps=30, eval_strategy="steps", eval_steps=15,
        report_to="mlflow", use_cpu=True,
    )
    Trainer(model, arguments, train_dataset=data, eval_dataset=data).train()
"""


@pytest.fixture
def python(framework_path):
    """Pods see it at the same path."""
    return shutil.which("python", path=framework_path("mlflow"))


@pytest.mark.cluster
def test_a_later_pod_loads_a_model_by_its_alias_after_its_run_is_deleted(unshared, python):
    options = {"files": {"fit.py": FIT, "predict.py": PREDICT}, "environment": {"env": QUIET}}
    fitted = unshared.run(f"{python} fit.py", **options)
    assert fitted["status"] == "succeeded", unshared.logs(fitted["id"])
    origins = [unshared.client.model_version(f"fitted/{number}")["lineage"] for number in (1, 2)]
    unshared.client.delete(fitted["id"])

    predicted = unshared.run(f"{python} predict.py", **options)

    assert (predicted["status"], predicted["metrics"]) == ("succeeded", {"n": 30, "1": 20}), unshared.logs(
        predicted["id"]
    )
    assert [(origin["run_name"], origin["code"]) for origin in origins] == [
        ("slope 2", fitted["code"]),
        ("slope 3", fitted["code"]),
    ]


@pytest.mark.timeout(900)
def test_a_sweep_of_trainers_that_log_their_checkpoints_is_ranked(local, python):
    search = {"metric": {"name": "eval_loss", "optimization": "minimize"}}
    sweep = {"matrix": {"lr": {"values": [0.00001, 0.02]}}, "concurrency": 2, "grid_search": search}
    env = QUIET | {"HF_MLFLOW_LOG_ARTIFACTS": "1", "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    options = {"kind": "group", "hptuning": sweep, "environment": {"env": env}}

    group = local.end_of(local.submit(f"{python} train.py {{{{ lr }}}}", files={"train.py": TRAINER}, **options), 800)

    trials = {trial["params"]["lr"]: trial for trial in local.client.experiments(group=group["id"])}
    assert [trial["status"] for trial in trials.values()] == ["succeeded"] * 2, local.logs(trials[0.02]["id"])
    assert group["best"]["id"] == trials[0.02]["id"]
    assert group["best"]["value"] < 0.5 < trials[0.00001]["metrics"]["eval_loss"]
    (logged,) = local.client.logged_models(group["best"]["id"])
    assert (logged["name"], logged["status"]) == ("checkpoint-30", "READY")
    version = local.client.register_model("tiny-bert", experiment=group["best"]["id"], path="checkpoint-30")
    assert "artifacts/checkpoint-30/model.safetensors" in [file["path"] for file in version["files"]]
