"""Brings runs into a project: from another project, or from MLflow."""
