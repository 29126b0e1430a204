# polyaxon run -f examples/kubeflow/tfjob.yaml --code examples/tensorflow --follow
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: tensorflow-ps
spec:
  runPolicy:
    cleanPodPolicy: All
  tfReplicaSpecs:
    Chief:
      template: &template
        spec:
          containers:
            - name: tensorflow
              image: tensorflow/tensorflow:2.21.0
              command: [python, parameter_server.py, --lr=2.0, --steps=100]
              resources:
                requests: {cpu: 200m, memory: 512Mi}
    Worker:
      template: *template
    PS:
      template: *template
