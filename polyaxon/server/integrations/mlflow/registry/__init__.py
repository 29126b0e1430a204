"""Answers the calls of MLflow's client about logged models and the model registry."""
