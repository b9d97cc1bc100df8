"""Metrics that compare scores and alarms with labels."""
