"""The one pipeline from entities to scores, flags and metrics."""
