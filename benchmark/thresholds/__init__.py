"""Thresholds: from scores to alarms."""
