"""One spawner for each kind of Kubeflow job, with the variables and the success rule of its operator."""
