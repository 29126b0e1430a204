"""Reads pipelines and schedules, which run files of any dialect."""
