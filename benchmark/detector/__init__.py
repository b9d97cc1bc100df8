"""A fitted detector that can be saved and fed live."""
