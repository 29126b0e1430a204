"""Fits a line, and registers it as the champion if no earlier version fits better."""

import argparse
import json
import random
from pathlib import Path

from polyaxon import tracking

parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int)
epochs = parser.parse_args().epochs

random.seed(0)
points = [(x, 3 * x + 1) for x in (random.uniform(-1, 1) for _ in range(50))]
slope = offset = 0.0
for epoch in range(epochs):
    errors = [(x, slope * x + offset - y) for x, y in points]
    slope -= 0.5 * sum(x * error for x, error in errors) / len(points)
    offset -= 0.5 * sum(error for _, error in errors) / len(points)
    loss = sum((slope * x + offset - y) ** 2 for x, y in points) / len(points)
    tracking.log_metrics(step=epoch, loss=loss)
Path("line.json").write_text(json.dumps({"slope": slope, "offset": offset, "loss": loss}))

try:
    champion = json.loads(Path(tracking.download_model("line@champion"), "line.json").read_text())
except tracking.NoSuchModel:
    champion = None
is_best = not champion or loss < champion["loss"]
tracking.log_model("line.json", "line", aliases="champion" if is_best else "challenger")
print(f"registered as the {'champion' if is_best else 'challenger'}")
