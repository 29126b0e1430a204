"""The callbacks of Polyaxon 1.1 and 2.x. Each module imports its own framework, and only that."""
