"""Reads MLflow's history from a folder, a database or a server, and sends it. Nothing here writes to the source."""
