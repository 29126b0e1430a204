"""The stored files that experiments refer to: outputs and code snapshots."""
