"""The database backend for PostgreSQL: Django's own, except in how it writes JSON."""
