# polyaxon run -f examples/trainjob/xgboost.yaml --code examples/xgboost --follow
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: xgboost
spec:
  runtimeRef:
    name: xgboost-distributed
  trainer:
    numNodes: 2
    command: [python, train.py]
    resourcesPerNode:
      requests: {cpu: 200m, memory: 256Mi}
