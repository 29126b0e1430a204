"""What training and evaluation share."""

import json
from pathlib import Path

import torch
from torch import nn


def make_network():
    return nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 2))


def load(folder, name):
    data = json.loads(Path(folder, f"{name}.json").read_text())
    return torch.tensor(data["points"]), torch.tensor(data["labels"])


def accuracy_of(network, points, labels):
    return (network(points).argmax(1) == labels).sum().item() / len(labels)
