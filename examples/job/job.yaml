# polyaxon run -f examples/job/job.yaml --code examples/pytorch --follow
apiVersion: v1
kind: Service
metadata:
  name: peers
spec:
  clusterIP: None
  selector:
    job-name: ddp
---
apiVersion: batch/v1
kind: Job
metadata:
  name: ddp
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 0
  ttlSecondsAfterFinished: 0
  template:
    spec:
      subdomain: peers
      restartPolicy: Never
      containers:
        - name: trainer
          image: pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime
          command:
            - torchrun
            - --nnodes=2
            - --node_rank=$(JOB_COMPLETION_INDEX)
            - --master_addr=ddp-0.peers
            - --master_port=29511
            - train.py
          resources:
            requests: {cpu: 200m, memory: 512Mi}
