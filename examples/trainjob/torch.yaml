# polyaxon run -f examples/trainjob/torch.yaml --code examples/pytorch --follow
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: torch
spec:
  runtimeRef:
    name: torch-distributed
  trainer:
    numNodes: 2
    command: [torchrun, train.py]
    resourcesPerNode:
      requests: {cpu: 200m, memory: 512Mi}
