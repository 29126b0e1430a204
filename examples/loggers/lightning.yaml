version: 1
kind: group
name: lightning

hptuning:
  grid_search:
    metric: {name: val_acc, optimization: maximize}
  matrix:
    lr: {values: [0.0001, 0.03]}

build:
  image: pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime
  build_steps:
    - pip install --no-cache-dir pytorch-lightning==2.6.6 scikit-learn

run:
  cmd: python with_lightning.py --lr={{ lr }}
