"""Caliban's `cluster job submit`: its flags, as `polyaxon submit` writes them down, and its experiment configs."""
