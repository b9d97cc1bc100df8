"""The only part that knows Hydra and MLflow."""
