"""MLflow's REST API for classic machine learning."""
