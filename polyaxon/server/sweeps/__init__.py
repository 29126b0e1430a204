"""What sweeps keep in the database: their trials, their state, and what their trials have logged."""
