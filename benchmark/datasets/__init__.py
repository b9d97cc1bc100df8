"""Datasets: loaders that convert published files to entities, downloads, and the parse cache."""
