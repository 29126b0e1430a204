"""Lists and comparisons that a project keeps by name."""
