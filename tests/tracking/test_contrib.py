"""The callbacks, with the real frameworks."""

import pytest

pytestmark = pytest.mark.slow

KERAS = """
import numpy
from tensorflow import keras
from polyaxon.tracking.contrib.keras import PolyaxonCallback

x = numpy.linspace(0, 1, 64)[:, None]
model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
model.compile(keras.optimizers.SGD(0.1), "mse")
model.fit(x, 2 * x, validation_data=(x, 2 * x), epochs=3, verbose=0, callbacks=[callback := PolyaxonCallback()])
keras.models.load_model(callback.filepath)
"""
LIGHTNING = """
import torch, {0} as pl
from polyaxon.tracking.contrib.pytorch_lightning import PolyaxonCallback

class Line(pl.LightningModule):
    def __init__(self, lr):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(1, 1)

    def training_step(self, x):
        self.log("loss", loss := (self.layer(x) - 2 * x).square().mean())
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.hparams.lr)

trainer = pl.Trainer(logger=PolyaxonCallback(prefix="train"), max_epochs=2, log_every_n_steps=1)
trainer.fit(Line(0.1), torch.utils.data.DataLoader(torch.rand(8, 1), batch_size=4))
trainer.logger.log_model_summary(trainer.model)
"""
XGBOOST = """
import numpy, xgboost
from polyaxon import tracking
from polyaxon.tracking.contrib.xgboost import PolyaxonCallback, polyaxon_callback

x = numpy.random.default_rng(0).random((100, 2))
data = xgboost.DMatrix(x, x[:, 0])
xgboost.train({}, data, 3, evals=[(data, "eval")], early_stopping_rounds=2, callbacks=[PolyaxonCallback()])
assert xgboost.Booster(model_file=tracking.get_outputs_path("model.ubj")).num_boosted_rounds() == 3
xgboost.cv({}, data, 2, nfold=2, callbacks=[polyaxon_callback()])
"""
SCIKIT = """
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression
from polyaxon.tracking.contrib.scikit import log_classifier, log_regressor

x = [[0], [1], [2], [3]]
log_classifier(DummyClassifier().fit(x, list("aaab")), x, list("aaab"))
log_regressor(LinearRegression().fit(x, [0, 2, 4, 6]), x, [0, 2, 4, 6])
"""


@pytest.fixture
def train(local):
    def run(script, env=None):
        file = local.write("python train.py", files={"train.py": script})
        ended = local.end_of(local.json("run", "-f", file, env=env)["id"])
        assert ended["status"] == "succeeded", local.logs(ended["id"])
        assert "polyaxon: " not in local.logs(ended["id"])
        return ended, {file["path"] for file in local.client.outputs(ended["id"])}

    return run


@pytest.mark.frameworks
@pytest.mark.extended
def test_keras(train, framework_path):
    run, files = train(KERAS, {"PATH": framework_path("tensorflow")})

    assert (run["metrics"]["best_epoch"], run["metrics"]["best_val_loss"]) == (2, run["metrics"]["val_loss"])
    assert run["params"] == {"num_layers": 1, "optimizer_name": "SGD", "optimizer_lr": 0.1}
    assert {"model.keras", "model_summary.txt"} <= files


@pytest.mark.frameworks
@pytest.mark.extended
@pytest.mark.parametrize("package", ["pytorch_lightning", "lightning.pytorch"])
def test_lightning(train, framework_path, package):
    run, files = train(LIGHTNING.format(package), {"PATH": framework_path("mlflow")})

    assert (run["params"], run["metrics"].keys()) == ({"lr": 0.1}, {"train_loss", "train_epoch"})
    assert {"checkpoints/epoch=1-step=4.ckpt", "model_summary.txt"} <= files


@pytest.mark.frameworks
@pytest.mark.extended
def test_xgboost(train, framework_path, local):
    run, files = train(XGBOOST, {"PATH": framework_path("xgboost")})

    assert run["logged_outputs"] == {"best_iteration": 2, "best_score": pytest.approx(run["metrics"]["eval-rmse"])}
    assert {"test-rmse-mean", "test-rmse-std"} <= run["metrics"].keys()
    assert {"model.ubj", "model-0.ubj", "model-1.ubj"} <= files
    assert list(local.client.media_files(run["id"], "feature_importance"))


def test_scikit_learn(train, local):
    run, _ = train(SCIKIT)

    scores = [run["metrics"][name] for name in ("accuracy", "f1", "recall_class_1_test", "r2")]
    assert scores == pytest.approx([0.75, 0.75 * 6 / 7, 0, 1])
    assert (run["params"]["strategy"], run["params"]["fit_intercept"]) == ("prior", True)
    assert len(list(local.client.media_files(run["id"], "test_predictions"))) == 2
