"""Trains a small neural network to tell two interleaved half-moons apart, and only prints its results."""

import argparse
import math
import random


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--lr", type=float, default=0.1)
    parser.add_argument("--hidden", type=int, default=8)
    parser.add_argument("--epochs", type=int, default=20)
    args = parser.parse_args()

    generator = random.Random(0)
    training, validation = moons(400, generator), moons(200, generator)
    # Each unit has two weights and a bias, and the weight of its output.
    units = [[generator.gauss(0, 1) for _ in range(4)] for _ in range(args.hidden)]
    for epoch in range(1, args.epochs + 1):
        generator.shuffle(training)
        loss = sum(learn(units, *sample, args.lr) for sample in training) / len(training)
        right = sum((predict(units, x, y)[0] > 0.5) == label for x, y, label in validation)
        print(f"epoch {epoch}: loss={loss:.4f} accuracy={right / len(validation):.3f}")


def moons(count, generator):
    samples = []
    for number in range(count):
        angle, label = generator.uniform(0, math.pi), number % 2
        x, y = (
            (0.5 - math.cos(angle), 0.25 - math.sin(angle))
            if label
            else (math.cos(angle) - 0.5, math.sin(angle) - 0.25)
        )
        samples.append((x + generator.gauss(0, 0.1), y + generator.gauss(0, 0.1), label))
    return samples


def predict(units, x, y):
    """The probability of the second moon, and each unit's activation."""
    activations = [math.tanh(a * x + b * y + bias) for a, b, bias, _ in units]
    score = sum(unit[3] * activation for unit, activation in zip(units, activations, strict=True))
    return (1 + math.tanh(score / 2)) / 2, activations


def learn(units, x, y, label, lr):
    """Takes one step of gradient descent, and returns the sample's cross-entropy."""
    probability, activations = predict(units, x, y)
    error = probability - label
    for unit, activation in zip(units, activations, strict=True):
        inner = error * unit[3] * (1 - activation**2)
        for at, slope in enumerate((inner * x, inner * y, inner, error * activation)):
            unit[at] -= lr * slope
    return -math.log(max(probability if label else 1 - probability, 1e-12))


if __name__ == "__main__":
    main()
