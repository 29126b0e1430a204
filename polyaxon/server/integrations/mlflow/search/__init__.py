"""Answers the searches of MLflow's client."""
