"""Reads the files of the loggers that a script already uses, and adds what they hold to its job's spool."""
