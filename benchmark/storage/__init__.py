"""Atomic writes, file ownership, the array cache and hashes."""
