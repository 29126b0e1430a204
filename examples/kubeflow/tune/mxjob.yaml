# polyaxon run -f examples/kubeflow/tune/mxjob.yaml --code examples/kubeflow/tune --follow
# For a cluster, write an image that has `pip install 'apache-tvm[rpc]'`.
apiVersion: kubeflow.org/v1
kind: MXJob
metadata:
  name: tvm-tuning
spec:
  jobMode: MXTune
  runPolicy:
    cleanPodPolicy: All
  mxReplicaSpecs:
    TunerTracker:
      template:
        spec: &pod
          containers:
            - name: mxnet
              image: tvm:test
              command: [python, tune.py]
              resources:
                requests: {cpu: 200m, memory: 256Mi}
    TunerServer:
      template:
        metadata:
          annotations:
            tuner-server-key: small-cpu
        spec: *pod
    Tuner:
      template:
        spec: *pod
