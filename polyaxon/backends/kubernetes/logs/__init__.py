"""Copies the pods' logs into the storage."""
