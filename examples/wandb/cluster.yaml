# What a W&B sweep cannot say. Give it as a further -f.
sweep:
  concurrency: 2

build:
  image: python:3.11-slim
  build_steps:
    - pip install --no-cache-dir wandb==0.32.0 scikit-learn==1.9.1

environment:
  resources:
    cpu: {requests: 0.25}
    memory: {limits: 1Gi}
