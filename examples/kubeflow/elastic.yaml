# polyaxon run -f examples/kubeflow/elastic.yaml --code examples/pytorch --follow
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: pytorch-elastic
spec:
  runPolicy:
    cleanPodPolicy: All
    backoffLimit: 2
  elasticPolicy:
    rdzvBackend: c10d
    nProcPerNode: 1
    maxRestarts: 3
  pytorchReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: pytorch
              image: pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime
              command: [torchrun, train.py]
              resources:
                requests: {cpu: 200m, memory: 512Mi}
