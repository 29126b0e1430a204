"""The language in which MLflow's client filters and orders runs, experiments and models."""
