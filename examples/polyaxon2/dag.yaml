version: 1.1
kind: component
name: train-and-evaluate

inputs:
  - {name: lr, type: float, value: 0.1, isOptional: true}

run:
  kind: dag
  operations:
    - name: train
      pathRef: ./component.yaml
      params:
        lr: {ref: dag, value: inputs.lr}

    - name: evaluate
      conditions: "{{ accuracy > 0.8 }}"
      params:
        accuracy: {ref: ops.train, value: outputs.accuracy}
        model: {ref: ops.train, value: artifacts.model.json}
      component:
        inputs:
          - {name: accuracy, type: float}
          - {name: model, type: path, toInit: true}
        outputs:
          - {name: area, type: float}
        run:
          kind: job
          container:
            image: python:3.11-slim
            workingDir: "{{ globals.run_artifacts_path }}/uploads"
            command: [python3, evaluate.py, "{{ globals.artifacts_path }}/{{ model }}"]

    - name: report
      params:
        area: {ref: ops.evaluate, value: outputs.area}
      skipOnUpstreamSkip: true
      component:
        inputs:
          - {name: area, type: float}
        run:
          kind: job
          container:
            image: python:3.11-slim
            command: [echo, "The model's circle has an area of {{ area }}; the true one has 1.88."]
