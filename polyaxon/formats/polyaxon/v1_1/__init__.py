"""Reads the files of Polyaxon 1.1 and 2.x: components and operations."""
