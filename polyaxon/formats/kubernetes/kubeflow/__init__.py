"""Reads the jobs of Kubeflow's training operators: MXJob, TFJob, PyTorchJob and MPIJob."""
