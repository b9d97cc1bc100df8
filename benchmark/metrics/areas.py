"""Areas under the ROC and precision-recall curves."""

import numpy as np

from benchmark.metrics.sorted_scores import SortedScores


def compute_curve_areas(sorted_scores: SortedScores) -> dict[str, float]:
    """Return `auroc`, in which a tie counts as half, and `auprc`, the average precision without interpolation."""
    anomalous, normal = sorted_scores.anomalous, sorted_scores.normal
    below_counts, not_above_counts = (np.searchsorted(normal, anomalous, side) for side in ("left", "right"))
    true_positives = len(anomalous) - np.searchsorted(anomalous, anomalous, "left")
    return {
        "auroc": float((below_counts + not_above_counts).mean() / (2 * len(normal))),
        "auprc": float((true_positives / (true_positives + len(normal) - below_counts)).mean()),
    }
