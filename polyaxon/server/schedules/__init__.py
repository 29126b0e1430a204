"""The firings of schedules."""
