"""Saves a job's outputs and working folder while it runs, and restores them for its next attempt."""
