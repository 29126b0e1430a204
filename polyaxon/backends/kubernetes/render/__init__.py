"""Renders a gang as Kubernetes objects, without calling the cluster."""
