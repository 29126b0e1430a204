version: 1
kind: group
name: wandb

hptuning:
  grid_search:
    metric: {name: loss, optimization: minimize}
  matrix:
    lr: {values: [0.0001, 0.03]}

build:
  image: python:3.11-slim
  build_steps:
    - pip install --no-cache-dir wandb==0.32.0

run:
  cmd: python with_wandb.py --lr={{ lr }}
