"""Which waiting gangs start now, where, and why the others wait."""
