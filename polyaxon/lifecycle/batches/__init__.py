"""The lifecycle of a workload whose roles are batches: each replica is a slot that runs completions in turn."""
