"""One experiment, of any kind."""
