"""Hyperparameter search with Optuna, on the jobs and workers of a sweep."""
