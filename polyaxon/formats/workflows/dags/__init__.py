"""Reads the dags, schedules and caches of Polyaxon 1.1 and 2.x as our pipelines and schedules."""
