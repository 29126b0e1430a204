version: 1
kind: job
name: predict
description: Loads `line@champion`.

run:
  cmd: python predict.py
