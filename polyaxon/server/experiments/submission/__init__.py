"""Turns a submission into a stored experiment, in four steps: read, resolve, validate and create."""
