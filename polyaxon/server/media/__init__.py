"""Finds the media among a run's outputs, reads tables, and shows HTML in a sandbox."""
