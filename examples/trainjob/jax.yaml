# polyaxon run -f examples/trainjob/jax.yaml --code examples/jax --follow
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: jax
spec:
  runtimeRef:
    name: jax-distributed
  trainer:
    numNodes: 2
    command: [python, train.py]
    resourcesPerNode:
      requests: {cpu: 200m, memory: 512Mi}
