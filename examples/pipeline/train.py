"""Trains a classifier with DistributedDataParallel. Each rank takes its share of the points."""

import argparse

import torch
import torch.distributed as dist
from model import accuracy_of, load, make_network
from torch import nn

from polyaxon import tracking

parser = argparse.ArgumentParser()
parser.add_argument("--data")
parser.add_argument("--lr", type=float)
args = parser.parse_args()

points, labels = load(args.data, "train")
torch.manual_seed(0)
network = make_network()
# Before the group is made, or what the optimizer imports would keep that alive.
optimizer = torch.optim.SGD(network.parameters(), lr=args.lr)

dist.init_process_group("gloo")
rank, ranks = dist.get_rank(), dist.get_world_size()
model = nn.parallel.DistributedDataParallel(network)
for _ in range(100):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(points[rank::ranks]), labels[rank::ranks]).backward()
    optimizer.step()

print(f"rank {rank} ends with weights of norm {nn.utils.parameters_to_vector(model.parameters()).norm():.6f}")
if rank == 0:
    tracking.log_metrics(accuracy=accuracy_of(network, points, labels))
    torch.save(network.state_dict(), "model.pt")
del model  # it holds the group, whose threads can abort Python if they still run at its exit
dist.barrier()
dist.destroy_process_group()
