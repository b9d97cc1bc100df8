"""Models: from prepared values to an error per step and channel."""
