"""Rank tables, their tests, and confidence intervals."""
