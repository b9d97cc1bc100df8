"""Affiliation precision and recall (Huet et al. 2022), in closed form. Row t is the interval [t, t + 1)."""

import numpy as np

from benchmark.core.ground_truth import GroundTruth
from benchmark.metrics.sorted_scores import compute_harmonic_mean
from benchmark.storage.compilation import compile_cached


def compute_affiliation_metrics(alarms: tuple[np.ndarray, np.ndarray], truth: GroundTruth) -> dict[str, float]:
    """Return affiliation precision, recall and F1. `alarms` holds the first rows and exclusive stops of alarm runs."""
    starts, stops = (edges.astype(float) for edges in truth.events)
    zone_bounds = np.concatenate([[0], (stops[:-1] + starts[1:]) / 2, [truth.labels.rows]])
    precision, recall = _average_over_zones(
        alarms[0].astype(float), alarms[1].astype(float), starts, stops, zone_bounds
    )
    return {
        "affiliation_precision": precision,
        "affiliation_recall": recall,
        "affiliation_f1": float(compute_harmonic_mean(precision, recall)),
    }


@compile_cached()
def _integrate_ramp(a: float, b: float) -> float:
    """Return the integral of max(x, 0) from a to b."""
    return (max(b, 0.0) ** 2 - max(a, 0.0) ** 2) / 2


@compile_cached()
def _integrate_precision(near: float, far: float, left: float, right: float) -> float:
    """Integrate, over d from `near` to `far`, the length of the zone that is at least d from the event.

    `left` and `right` are the lengths of the zone before and after the event.
    """
    return _integrate_ramp(left - far, left - near) + _integrate_ramp(right - far, right - near) if far > near else 0.0


@compile_cached()
def _integrate_recall(near: float, far: float, behind: float, ahead: float) -> float:
    """Integrate, over d from `near` to `far`, the length of the zone at least d from the point d past an alarm's edge.

    `behind` and `ahead` are the lengths of the zone on the alarm's and on the point's side of that edge.
    """
    return behind * (far - near) + _integrate_ramp(ahead - 2 * far, ahead - 2 * near) / 2 if far > near else 0.0


@compile_cached()
def _average_over_zones(
    alarm_starts: np.ndarray, alarm_stops: np.ndarray, starts: np.ndarray, stops: np.ndarray, zone_bounds: np.ndarray
) -> tuple[float, float]:
    """Return precision and recall. An event's zone is the interval that is nearer to it than to any other event."""
    precision = recall = 0.0
    alarmed_zone_count = 0
    for zone in range(len(starts)):
        low, high, start, stop = zone_bounds[zone], zone_bounds[zone + 1], starts[zone], stops[zone]
        first, end = np.searchsorted(alarm_stops, low, side="right"), np.searchsorted(alarm_starts, high)
        alarm_length = precision_integral = recall_integral = 0.0
        for i in range(first, end):
            a, b = max(alarm_starts[i], low), min(alarm_stops[i], high)
            overlap_integral = max(0.0, min(b, stop) - max(a, start)) * (high - low)
            alarm_length += b - a
            precision_integral += overlap_integral + _integrate_precision(
                max(start - b, 0.0), start - a, start - low, high - stop
            )
            precision_integral += _integrate_precision(max(a - stop, 0.0), b - stop, start - low, high - stop)
            # The part of the event that is nearer to this alarm than to its neighbours.
            segment_start = max(start, (alarm_stops[i - 1] + a) / 2) if i > first else start
            segment_stop = min(stop, (b + alarm_starts[i + 1]) / 2) if i + 1 < end else stop
            recall_integral += overlap_integral + _integrate_recall(
                max(a - segment_stop, 0.0), a - segment_start, high - a, a - low
            )
            recall_integral += _integrate_recall(max(segment_start - b, 0.0), segment_stop - b, b - low, high - b)
        if alarm_length:
            alarmed_zone_count += 1
            precision += precision_integral / (alarm_length * (high - low))
            recall += recall_integral / ((stop - start) * (high - low))
    return precision / max(alarmed_zone_count, 1), recall / len(starts)
