"""Reads a JobSet: several Jobs that start, fail and succeed together."""
