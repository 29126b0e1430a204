"""Measures a model on points that it has not seen, and registers it under the name in MODEL_NAME."""

import argparse
import os

import torch
from model import accuracy_of, load, make_network

from polyaxon import tracking

parser = argparse.ArgumentParser()
parser.add_argument("--data")
parser.add_argument("--weights")
parser.add_argument("--trial")
args = parser.parse_args()

network = make_network()
network.load_state_dict(torch.load(args.weights))
points, labels = load(args.data, "test")
accuracy = accuracy_of(network, points, labels)
print(f"trial {args.trial}: accuracy {accuracy:.1%} on {len(labels)} samples")

tracking.log_metrics(test_accuracy=accuracy)
tracking.log_model(args.weights, os.environ.get("MODEL_NAME", "circle"), tags={"trial": args.trial})
