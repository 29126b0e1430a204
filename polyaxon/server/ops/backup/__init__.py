"""Backs up and restores an embedded store, and moves one into PostgreSQL."""
