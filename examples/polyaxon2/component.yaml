version: 1.1
kind: component
name: circle
tags: [example]

inputs:
  - {name: lr, type: float, value: 0.05, isOptional: true, validation: {gt: 0}}
  - {name: hidden, type: int, value: 8, isOptional: true}
  - {name: epochs, type: int, value: 30, isOptional: true}
outputs:
  - {name: accuracy, type: float}

run:
  kind: job
  container:
    image: python:3.11-slim
    workingDir: "{{ globals.run_artifacts_path }}/uploads"
    command: [python3, train.py, "--out={{ globals.run_outputs_path }}/model.json"]
    args: "{{ params.as_args }}"
