# polyaxon run -f examples/kubeflow/mxjob.yaml --code examples/mxnet --follow
apiVersion: kubeflow.org/v1
kind: MXJob
metadata:
  name: mxnet-dist-sync
spec:
  jobMode: MXTrain
  runPolicy:
    cleanPodPolicy: All
  mxReplicaSpecs:
    Scheduler:
      template: &template
        spec:
          containers:
            - name: mxnet
              image: mxnet/python:1.9.1_cpu_py3
              command: [python3, train.py]
              args: ["--epochs=$(EPOCHS)"]
              env:
                - {name: EPOCHS, value: "10"}
              resources:
                requests: {cpu: 200m, memory: 256Mi}
    Server:
      template: *template
    Worker:
      replicas: 2
      template: *template
