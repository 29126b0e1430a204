version: 1
kind: pipeline
name: circle

params:
  day: "2026-01-31"
  min_accuracy: 0.9

build:  # for every step
  image: pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime

steps:
  prepare:
    cache: true
    run:
      cmd: python prepare.py --day {{ day }}

  train:
    file: train.yaml
    params:
      data: "{{ steps.prepare.outputs.data }}"

  evaluate:  # of a sweep, `outputs` are those of the best trial
    when: steps.train.outputs.accuracy >= min_accuracy
    params:
      data: "{{ steps.prepare.outputs.data }}"
      weights: "{{ steps.train.outputs.model.pt }}"
      trial: "{{ steps.train.id }}"
    run:
      cmd: python evaluate.py --data {{ data }} --weights {{ weights }} --trial {{ trial }}

  report:
    trigger: all_done
    run:
      cmd: echo "{{ day }} - train {{ steps.train.status }}, evaluate {{ steps.evaluate.status }}"
