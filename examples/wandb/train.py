"""Trains a small network on scikit-learn's digits. It is written for W&B, and knows nothing of the platform."""

import wandb
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

DEFAULTS = {"epochs": 3, "layers": [16], "optimizer": {"lr": 0.001, "batch_size": 64, "weight_decay": 0.0001}}

images, labels = load_digits(return_X_y=True)
train_x, val_x, train_y, val_y = train_test_split(images / 16, labels, random_state=0)

with wandb.init(project="digits", config=DEFAULTS) as run:
    run.define_metric("val.accuracy", summary="max")
    optimizer = run.config.optimizer
    model = MLPClassifier(
        run.config.layers,
        learning_rate_init=optimizer["lr"],
        batch_size=optimizer["batch_size"],
        alpha=optimizer["weight_decay"],
        random_state=0,
    )
    for _ in range(run.config.epochs):
        model.partial_fit(train_x, train_y, classes=range(10))
        run.log({"loss": model.loss_, "val": {"accuracy": model.score(val_x, val_y)}})
