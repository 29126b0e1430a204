"""The tabs of an experiment's page."""
