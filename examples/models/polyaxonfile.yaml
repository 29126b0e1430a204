version: 1
kind: experiment
name: fit-line
description: Registers a version of the model `line`.

params:
  epochs: 100

run:
  cmd: python train.py --epochs {{ epochs }}
