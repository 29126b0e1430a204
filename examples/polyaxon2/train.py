"""Trains a small neural network to tell the inside of a circle from its outside."""

import argparse
import json
import math
import random
from pathlib import Path

from polyaxon import tracking


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--lr", type=float, default=0.1)
    parser.add_argument("--hidden", type=int, default=8)
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--out", type=Path, default=Path("model.json"))
    args = parser.parse_args()

    generator = random.Random(0)
    points = [(generator.uniform(-1, 1), generator.uniform(-1, 1)) for _ in range(600)]
    samples = [(x, y, float(x * x + y * y < 0.6)) for x, y in points]
    train, test = samples[:400], samples[400:]
    # Each hidden unit has two input weights, a bias and an output weight.
    model = {"units": [[generator.gauss(0, 1) for _ in range(4)] for _ in range(args.hidden)], "bias": 0.0}
    for epoch in range(1, args.epochs + 1):
        for sample in train:
            learn(model, *sample, args.lr)
        accuracy = sum((predict(model, x, y)[0] > 0.5) == label for x, y, label in test) / len(test)
        tracking.log_metrics(step=epoch, accuracy=accuracy)
    print(f"accuracy {100 * accuracy:.1f}% on {len(test)} samples")
    args.out.write_text(json.dumps(model))


def predict(model, x, y):
    """The probability that the point is inside, and the hidden units' activations."""
    hidden = [math.tanh(wx * x + wy * y + bias) for wx, wy, bias, _ in model["units"]]
    logit = model["bias"] + sum(unit[3] * active for unit, active in zip(model["units"], hidden, strict=True))
    return (1 + math.tanh(logit / 2)) / 2, hidden


def learn(model, x, y, label, lr):
    probability, hidden = predict(model, x, y)
    error = probability - label
    model["bias"] -= lr * error
    for unit, active in zip(model["units"], hidden, strict=True):
        inner = error * unit[3] * (1 - active * active)
        for index, slope in enumerate((inner * x, inner * y, inner, error * active)):
            unit[index] -= lr * slope


if __name__ == "__main__":
    main()
