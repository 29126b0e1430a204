"""As much of MLflow's REST API as logging needs."""
