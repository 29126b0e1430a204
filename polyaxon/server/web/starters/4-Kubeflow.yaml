# TFJob, MPIJob and MXJob are read too. No operator is needed.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: ranks
spec:
  pytorchReplicaSpecs:
    Master:
      template: &template
        spec:
          containers:
            - name: pytorch
              image: python:3.11-slim
              command: [sh, -c, 'echo "rank $RANK of $WORLD_SIZE"']
              resources:
                requests: {cpu: 100m, memory: 64Mi}
    Worker:
      replicas: 2
      template: *template
