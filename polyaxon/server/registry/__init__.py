"""The models that runs log, and the registry of their versions."""
