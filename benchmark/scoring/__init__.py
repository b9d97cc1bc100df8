"""Scoring functions: from a model's errors to one score a step."""
