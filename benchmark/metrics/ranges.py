"""Range-based precision and recall (Tatbul et al. 2018), with flat weights and no existence reward."""

import numpy as np

from benchmark.metrics.sorted_scores import compute_harmonic_mean

Ranges = tuple[np.ndarray, np.ndarray]  # first rows and exclusive stops, ascending


def compute_range_metrics(alarms: Ranges, events: Ranges) -> dict[str, float]:
    """Return range-based precision, recall and F1, which are 0 if there is no alarm."""
    precision, recall = (
        (_compute_coverage(alarms, events), _compute_coverage(events, alarms)) if len(alarms[0]) else (0.0, 0.0)
    )
    return {
        "range_precision": precision,
        "range_recall": recall,
        "range_f1": float(compute_harmonic_mean(precision, recall)),
    }


def _compute_coverage(ranges: Ranges, other_ranges: Ranges) -> float:
    """Return the mean over `ranges` of the covered fraction divided by the number of overlapping `other_ranges`."""
    (starts, stops), (other_starts, other_stops) = ranges, other_ranges
    first, end = np.searchsorted(other_stops, starts, side="right"), np.searchsorted(other_starts, stops)
    has_overlap = end > first
    starts, stops, first, end = starts[has_overlap], stops[has_overlap], first[has_overlap], end[has_overlap]
    cumulative_lengths = np.concatenate([[0], np.cumsum(other_stops - other_starts)])
    overhang = np.maximum(starts - other_starts[first], 0) + np.maximum(other_stops[end - 1] - stops, 0)
    return float(
        ((cumulative_lengths[end] - cumulative_lengths[first] - overhang) / (stops - starts) / (end - first)).sum()
        / len(has_overlap)
    )
