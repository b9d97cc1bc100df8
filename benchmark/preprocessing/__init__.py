"""Scaling, missing values and the validation split."""
