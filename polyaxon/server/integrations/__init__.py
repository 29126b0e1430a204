"""Other tools' protocols, served on top of the same experiments."""
