"""Reads the objects that come with a job: its Services and ConfigMaps, and those that we can only name."""
