"""Reads Kubernetes' own Job."""
