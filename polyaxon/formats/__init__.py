"""One reader a dialect, each giving a Workload. Readers get texts and never open a path."""
