# polyaxon run -f examples/kubeflow/pytorchjob.yaml --code examples/pytorch --follow
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: pytorch-ddp
spec:
  runPolicy:
    cleanPodPolicy: All
    backoffLimit: 2
  pytorchReplicaSpecs:
    Master:
      template: &template
        spec:
          containers:
            - name: pytorch
              image: pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime
              command: [python, train.py]
              env:
                - {name: LOCAL_RANK, value: "0"}
              resources:
                requests: {cpu: 200m, memory: 512Mi}
    Worker:
      template: *template
