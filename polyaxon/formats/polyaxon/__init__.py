"""Reads polyaxonfiles, with one package for each version."""
