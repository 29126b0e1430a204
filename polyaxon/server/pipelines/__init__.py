"""The steps of pipelines: their inputs, their runs, and the reuse of earlier ones."""
