"""Trains a small classifier with DistributedDataParallel. Each rank takes its share of the prepared shards."""

import json
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("gloo")
rank, outputs = dist.get_rank(), Path(os.environ["POLYAXON_RUN_OUTPUTS_PATH"])
shards = sorted(outputs.glob("shard-*.json"))[rank :: dist.get_world_size()]
rows = torch.tensor([row for shard in shards for row in json.loads(shard.read_text())])
points, labels = rows[:, :2], rows[:, 2].long()

torch.manual_seed(0)
network = nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 2))
model = nn.parallel.DistributedDataParallel(network)
optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
for _ in range(200):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(points), labels).backward()
    optimizer.step()

totals = torch.tensor([(network(points).argmax(1) == labels).sum(), len(labels)])
dist.all_reduce(totals)
print(f"rank {rank} ends with weights of norm {nn.utils.parameters_to_vector(model.parameters()).norm():.6f}")
if rank == 0:
    print(f"accuracy {totals[0] / totals[1]:.1%} on {totals[1]} samples")
    torch.save(network.state_dict(), outputs / "model.pt")
dist.barrier()
dist.destroy_process_group()
