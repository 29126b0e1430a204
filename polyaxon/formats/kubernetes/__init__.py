"""Reads Kubernetes manifests: the parts that all of them share, and one reader for each family of kinds."""
