"""Stored logs: one append-only file a job."""
