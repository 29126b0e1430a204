"""Finds the minimum of (x - 3)^2 by gradient descent.

polyaxon submit --experiment_config experiment.json --xgroup descent --wait train.py
"""

import argparse

from polyaxon import tracking

parser = argparse.ArgumentParser()
parser.add_argument("--learning_rate", type=float, default=0.1)
parser.add_argument("--steps", type=int, default=20)
parser.add_argument("--momentum", action="store_true")
parser.add_argument("--start", type=float, default=0)
args = parser.parse_args()

x, velocity = args.start, 0.0
for step in range(args.steps):
    velocity = 0.5 * args.momentum * velocity - args.learning_rate * 2 * (x - 3)
    x += velocity
    tracking.log_metrics(step=step, loss=(x - 3) ** 2)
print(f"x is {x:.3f} after {args.steps} steps")
