"""One controller for each kind of operation. A controller advances an experiment while it holds its lease."""
