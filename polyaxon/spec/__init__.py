"""The neutral description of what a user asked to run, whatever dialect it was written in."""
