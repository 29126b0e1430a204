"""Kubeflow Trainer's TrainJob."""
