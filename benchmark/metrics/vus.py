"""Volume under the ROC and precision-recall surfaces (Paparrizos et al. 2022), as TSB-AD 1.5 defines them.

Only rows within half a buffer of an event depend on the buffer, so the whole series is read only once.
"""

import numpy as np

from benchmark.metrics.sorted_scores import SortedScores
from benchmark.storage.compilation import compile_cached

THRESHOLD_COUNT = 250


def compute_vus(sorted_scores: SortedScores, buffer: int) -> dict[str, float]:
    """Return `vus_roc` and `vus_pr`, the mean areas over the buffer widths from 0 to `buffer` rows."""
    scores, labels = sorted_scores.scores, sorted_scores.truth.labels
    ascending = np.sort(
        np.concatenate([sorted_scores.normal, sorted_scores.anomalous]), kind="stable"
    )  # merges the two sorted runs
    thresholds = ascending[::-1][np.linspace(0, len(scores) - 1, THRESHOLD_COUNT).astype(int)]
    flagged_counts, hit_counts = (
        len(side) - np.searchsorted(side, thresholds) for side in (ascending, sorted_scores.anomalous)
    )
    starts, stops = sorted_scores.truth.events
    sequence = np.searchsorted(labels.bounds, starts, side="right")
    events = np.stack([starts, stops, labels.bounds[sequence - 1], labels.bounds[sequence]], axis=1)
    roc, pr = _integrate_surfaces(scores, labels.values, events, -thresholds, flagged_counts, hit_counts, buffer)
    return {"vus_roc": roc, "vus_pr": pr}


@compile_cached()
def _integrate_surfaces(
    scores: np.ndarray,
    labels: np.ndarray,
    events: np.ndarray,
    negated_thresholds: np.ndarray,
    flagged_counts: np.ndarray,
    hit_counts: np.ndarray,
    buffer: int,
) -> tuple[float, float]:
    """Return VUS-ROC and VUS-PR.

    Each row of `events` is (start, stop, sequence start, sequence stop). A row's level is the index of the first
    threshold that flags it.
    """
    anomalous = hit_counts[-1]
    levels = np.array([np.searchsorted(negated_thresholds, -scores[event[0] : event[1]].max()) for event in events])
    # A buffer's weight is at least sqrt(1/2), so a row in two buffers has the capped weight 1. Only a row in a single
    # buffer needs its distance to the event; `distances` is 0 outside all buffers and -1 inside several.
    single_counts = np.zeros((buffer // 2 + 1, THRESHOLD_COUNT))
    overlap_counts = np.zeros(THRESHOLD_COUNT)
    distances = np.zeros(len(scores), np.int32)
    roc = pr = 0.0
    for width in range(buffer + 1):
        half_width = width // 2
        if half_width and width % 2 == 0:
            for index, (start, stop, low, high) in enumerate(events):
                for row in (start - half_width, stop - 1 + half_width):
                    if low <= row < high:
                        level = np.searchsorted(negated_thresholds, -scores[row])
                        levels[index] = min(levels[index], level)
                        if labels[row] or distances[row] < 0:
                            continue
                        if distances[row]:
                            single_counts[distances[row], level] -= 1
                            overlap_counts[level] += 1
                            distances[row] = -1
                        else:
                            single_counts[half_width, level] += 1
                            distances[row] = half_width
        weights = overlap_counts.copy()
        for distance in range(1, half_width + 1):
            weight = np.sqrt(1 - distance / width)
            for level in range(THRESHOLD_COUNT):
                weights[level] += weight * single_counts[distance, level]
        zone_recall = _compute_zone_recall(events, levels, half_width)
        soft_hits = last_tpr = last_fpr = 0.0
        for level in range(THRESHOLD_COUNT):
            soft_hits += weights[level]
            true_positives, positives = hit_counts[level] + soft_hits, anomalous + soft_hits / 2
            tpr = zone_recall[level] * min(1.0, true_positives / positives)
            fpr = (flagged_counts[level] - true_positives) / (len(scores) - positives)
            roc += (fpr - last_fpr) * (tpr + last_tpr) / 2
            pr += (tpr - last_tpr) * true_positives / flagged_counts[level]
            last_tpr, last_fpr = tpr, fpr
        roc += (1 - last_fpr) * (1 + last_tpr) / 2
    return roc / (buffer + 1), pr / (buffer + 1)


@compile_cached()
def _compute_zone_recall(events: np.ndarray, levels: np.ndarray, half_width: int) -> np.ndarray:
    """Return, for each threshold, the fraction of the widened and merged events that contain a flagged row."""
    zone_counts = np.zeros(THRESHOLD_COUNT)
    level = THRESHOLD_COUNT
    for i in range(len(events)):
        level = min(level, levels[i])
        if (
            i + 1 == len(events)
            or events[i + 1, 2] != events[i, 2]
            or events[i + 1, 0] - half_width >= events[i, 1] + half_width
        ):
            zone_counts[level] += 1
            level = THRESHOLD_COUNT
    return np.cumsum(zone_counts) / zone_counts.sum()
