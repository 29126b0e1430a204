"""The `wandb` client. It needs no account here; with one, it reports to W&B as well."""

import argparse

import wandb

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.01)

wandb.login()
with wandb.init(project="parabola", config=parser.parse_args()) as run:
    run.config.steps = 20
    x = 0.0
    for _ in range(run.config.steps):
        x -= run.config.lr * 2 * (x - 3)
        run.log({"loss": (x - 3) ** 2})
    run.summary["x"] = x
