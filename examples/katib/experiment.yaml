# polyaxon run -f examples/katib/experiment.yaml --code examples/katib --follow
apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata:
  name: moons
spec:
  objective:
    type: maximize
    objectiveMetricName: accuracy
    additionalMetricNames: [loss]
  algorithm:
    algorithmName: sobol
    algorithmSettings:
      - {name: random_state, value: "1"}
  parallelTrialCount: 2
  maxTrialCount: 6
  maxFailedTrialCount: 2
  parameters:
    - name: lr
      parameterType: double
      feasibleSpace: {min: "0.001", max: "1", distribution: logUniform}
    - name: hidden
      parameterType: int
      feasibleSpace: {min: "4", max: "16"}
  trialTemplate:
    primaryContainerName: training
    trialParameters:
      - {name: learningRate, reference: lr}
      - {name: hiddenUnits, reference: hidden}
    trialSpec:
      apiVersion: batch/v1
      kind: Job
      spec:
        template:
          spec:
            restartPolicy: Never
            containers:
              - name: training
                image: python:3.11-slim
                command:
                  - python3
                  - train.py
                  - --lr=${trialParameters.learningRate}
                  - --hidden=${trialParameters.hiddenUnits}
