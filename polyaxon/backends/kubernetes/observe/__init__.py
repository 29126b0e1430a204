"""Reads the state of pods and nodes."""
