# polyaxon run -f examples/kubeflow/mpijob.yaml --code examples/horovod --follow
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: horovod
spec:
  slotsPerWorker: 1
  runPolicy:
    cleanPodPolicy: All
  mpiReplicaSpecs:
    Launcher:
      template:
        spec:
          containers:
            - name: launcher
              image: horovod/horovod:0.28.1
              command: [mpirun, -n, "2", python, train.py]
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: worker
              image: horovod/horovod:0.28.1
              resources:
                requests: {cpu: 200m, memory: 512Mi}
