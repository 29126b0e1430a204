"""Checks an installation from the inside, and says how to mend what fails."""
