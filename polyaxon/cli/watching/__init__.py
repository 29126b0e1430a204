"""Follows a pipeline or a schedule with all the runs within it. Only the commands that do so import this."""
