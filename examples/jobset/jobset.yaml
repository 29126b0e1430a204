# polyaxon run -f examples/jobset/jobset.yaml --code examples/jobset --follow
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: circles
spec:
  ttlSecondsAfterFinished: 0
  failurePolicy:
    maxRestarts: 1
  coordinator:
    replicatedJob: train
  replicatedJobs:
    - name: prepare
      template:
        spec:
          completions: 4
          parallelism: 2
          template:
            spec:
              containers:
                - name: prepare
                  image: python:3.11-slim
                  command: [python, prepare.py]
    - name: train
      dependsOn:
        - {name: prepare, status: Complete}
      template:
        spec:
          completions: 2
          parallelism: 2
          backoffLimit: 0
          template:
            spec:
              containers:
                - name: train
                  image: pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime
                  command: [python, train.py]
                  env:
                    - name: MASTER_ADDR
                      valueFrom:
                        fieldRef:
                          fieldPath: metadata.annotations['jobset.sigs.k8s.io/coordinator']
                    - {name: MASTER_PORT, value: "29512"}
                    - {name: WORLD_SIZE, value: "2"}
                    - name: RANK
                      valueFrom:
                        fieldRef:
                          fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
                  resources:
                    requests: {cpu: 200m, memory: 512Mi}
