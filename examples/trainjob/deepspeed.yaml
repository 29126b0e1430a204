# polyaxon run -f examples/trainjob/deepspeed.yaml --code examples/deepspeed --follow
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: deepspeed
spec:
  runtimeRef:
    name: deepspeed-distributed
  trainer:
    numNodes: 2
    command: [mpirun, python, train.py]
    resourcesPerNode:
      requests: {cpu: 200m, memory: 1Gi}
