"""Scripts that were written for no platform are ranked by what their own loggers write."""

import os
import re

import pytest

from tests.examples.running import EXAMPLES

pytestmark = [pytest.mark.frameworks, pytest.mark.extended]

PODS = pytest.param("kubernetes", marks=pytest.mark.cluster)
TRAINER = """
import torch, transformers

config = transformers.BertConfig(vocab_size=9, hidden_size=4, num_hidden_layers=1, num_attention_heads=1)
data = [{"input_ids": torch.tensor([1, n % 9]), "labels": n % 2} for n in range(16)]
arguments = transformers.TrainingArguments(
    "out", max_steps=6, logging_steps=1, eval_strategy="steps", eval_steps=3, save_strategy="no",
    report_to=["tensorboard", "wandb", "mlflow"], use_cpu=True,
)
model = transformers.BertForSequenceClassification(config)
transformers.Trainer(model, arguments, train_dataset=data, eval_dataset=data).train()
"""
WRITERS = """
import numpy, tensorboardX
from torch.utils import tensorboard
from polyaxon import tracking

for name, library in {"torch": tensorboard, "x": tensorboardX}.items():
    with library.SummaryWriter(f"runs/{name}") as writer:
        for step in range(3):
            writer.add_scalar(f"{name}/loss", 1 / (step + 3), 10 * step)
            tracking.log_metrics({f"{name}/loss": 1 / (step + 3)})
        writer.add_scalars(f"{name}/acc", {"train": 0.9, "test": 0.8}, 1)
        writer.add_image(name, numpy.zeros((3, 2, 2)), 1)
        writer.add_histogram(name, numpy.arange(9), 2)
        writer.add_text(name, "words", 3)
with tensorboard.SummaryWriter("runs/torch") as writer:
    writer.add_scalar("fine", 1 / 3, 5, new_style=True, double_precision=True)
"""


def sweep(platform, file, path, override):
    """Gives the best trial, and its histories."""
    env = {"PATH": path, "OMP_NUM_THREADS": "1"}
    built = override(build={"image": "python:3.11-slim", "build_steps": []}, environment={"env": env})
    group = platform.json("run", "-f", EXAMPLES / "loggers" / file, "-f", built, "--wait")
    assert (group["status"], group["counts"]) == ("succeeded", {"succeeded": 2}), group["message"]
    best = platform.get(group["best"]["id"])
    assert best["params"]["lr"] == 0.03
    assert platform.warnings(best["id"]) == []
    return best, histories(platform, best["id"])


def histories(platform, pk):
    found = platform.json("metrics", pk, "--points", 1000)
    return {name: [(point["step"], point["value"]) for point in points] for name, points in found.items()}


def steps(history):
    return [step for step, _ in history]


def media(platform, pk):
    paths = (file["path"].partition("+")[0] for file in platform.client.outputs(pk))
    return sorted(path.removeprefix("logged-media/") for path in paths if path.startswith("logged-media/"))


@pytest.mark.parametrize(
    ("backend", "environment", "log"),
    [("local", "wandb", "tfevents"), pytest.param("kubernetes", "mlflow", "metrics.csv", marks=pytest.mark.cluster)],
)
def test_lightning_with_tensorboard_and_without(platform, framework_path, override, environment, log):
    best, found = sweep(platform, "lightning.yaml", framework_path(environment), override)

    outputs = [file["path"] for file in platform.client.outputs(best["id"])]
    assert [path for path in outputs if log in path]
    assert "working-folder/lightning_logs/version_0/checkpoints/epoch=2-step=90.ckpt" in outputs
    assert set(found) == {"epoch", "train_loss", "val_acc"}
    assert (steps(found["train_loss"]), steps(found["val_acc"])) == (list(range(4, 90, 5)), [29, 59, 89])
    assert best["metrics"]["val_acc"] > 0.85


@pytest.mark.parametrize("backend", [PODS])
def test_keras_keeps_training_and_validation_apart(platform, framework_path, override):
    best, found = sweep(platform, "keras.yaml", framework_path("keras"), override)

    printed = re.findall(r"loss: ([\d.e-]+) - val_loss: ([\d.e-]+)", platform.logs(best["id"]))
    for name, values in zip(("train", "validation"), zip(*printed, strict=True), strict=True):
        assert found[f"{name}/epoch_loss"] == [(n, pytest.approx(float(v), abs=1e-4)) for n, v in enumerate(values)]
    assert len(printed) == 3
    assert [name for name in media(platform, best["id"]) if re.fullmatch("histogram/train.*kernel.*/2", name)]


def test_wandb_needs_no_account(platform, framework_path, override):
    best, found = sweep(platform, "wandb.yaml", framework_path("wandb"), override)

    assert best["params"] == {"lr": 0.03, "steps": 20}
    assert found["loss"] == [(step, pytest.approx(9 * 0.94 ** (2 * step + 2))) for step in range(20)]
    assert best["metrics"]["x"] == pytest.approx(3 - 3 * 0.94**20)


@pytest.mark.cluster
def test_wandb_is_heard_in_a_pod_whose_script_replaces_pythonpath(kubernetes, framework_path):
    files = {
        "run.sh": "export PYTHONPATH=.\npython with_wandb.py",
        "with_wandb.py": (EXAMPLES / "loggers/with_wandb.py").read_bytes(),
    }
    environment = {"env": {"PATH": framework_path("wandb")}}

    ended = kubernetes.run("bash run.sh", files=files, build={"image": "python:3.11-slim"}, environment=environment)

    assert (ended["status"], set(ended["metrics"])) == ("succeeded", {"loss", "x"}), kubernetes.logs(ended["id"])


@pytest.mark.cluster
def test_wandb_is_heard_in_such_a_pod_without_uploaded_code_too(kubernetes, framework_path):
    cmd = """sh -c "export PYTHONPATH=/app; python -c 'import wandb; wandb.init().log(dict(loss=1))'" """
    environment = {"env": {"PATH": framework_path("wandb")}}

    ended = kubernetes.run(cmd, build={"image": "python:3.11-slim"}, environment=environment)

    assert (ended["status"], ended["metrics"]) == ("succeeded", {"loss": 1}), kubernetes.logs(ended["id"])


def test_summary_writers_beside_tracking(local, framework_path):
    environment = {"env": {"PATH": framework_path("wandb")}}

    ended = local.run("python train.py", files={"train.py": WRITERS}, environment=environment)

    assert ended["status"] == "succeeded", local.logs(ended["id"])
    each = {"loss": [(0, 1 / 3), (10, 1 / 4), (20, 1 / 5)], "acc/train": [(1, 0.9)], "acc/test": [(1, 0.8)]}
    expected = {f"{name}/{tag}": points for name in ("torch", "x") for tag, points in each.items()}
    assert histories(local, ended["id"]) == expected | {"fine": [(5, 1 / 3)]}
    shown = ["histogram/{}/2", "image/{}/1", "text/{}/3"]
    assert media(local, ended["id"]) == [path.format(name) for path in shown for name in ("torch", "x")]


def test_a_trainer_that_reports_to_three_trackers_has_each_metric_once(local, framework_path):
    trackers = next((EXAMPLES / framework_path("wandb").split(os.pathsep)[0]).parent.glob("lib/*/site-packages"))
    script = f"import sys; sys.path.append({str(trackers)!r})\n{TRAINER}"

    ended = local.run(
        "python train.py", files={"train.py": script}, environment={"env": {"PATH": framework_path("mlflow")}}
    )

    assert ended["status"] == "succeeded", local.logs(ended["id"])
    found = histories(local, ended["id"])
    assert [name for name in found if "/" in name] == ["train/global_step"]
    assert (steps(found["loss"]), steps(found["eval_loss"])) == ([1, 2, 3, 4, 5, 6], [3, 6])
    assert steps(found["epoch"]) == [1, 2, 3, 3, 4, 5, 6, 6, 6]


DECAYS = """
import pytorch_lightning as pl, torch

class Model(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def training_step(self, batch):
        self.log("loss", loss := self.layer(batch).square().mean())
        return loss

    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), 0.5)
        return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)]

loggers = [pl.loggers.CSVLogger("csv"), pl.loggers.TensorBoardLogger("events"), pl.loggers.WandbLogger()]
trainer = pl.Trainer(max_epochs=3, log_every_n_steps=3, logger=loggers, callbacks=pl.callbacks.LearningRateMonitor())
trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(7, 1)))
"""


def test_lightnings_learning_rate_is_drawn_at_its_own_epoch(local, framework_path):
    environment = {"env": {"PATH": framework_path("wandb")}}

    ended = local.run("python train.py", files={"train.py": DECAYS}, environment=environment)

    assert ended["status"] == "succeeded", local.logs(ended["id"])
    found = local.json("metrics", ended["id"], "--name", "lr-SGD", "-x", "epoch")["lr-SGD"]
    assert [(point["x"], point["value"]) for point in found] == [(0, 0.5), (1, 0.25), (2, 0.125)]
