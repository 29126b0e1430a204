"""Safe access to folders and archives that a job may have filled with anything."""
