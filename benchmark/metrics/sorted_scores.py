"""The metrics that count rows, events or sequences above a threshold, Fc1 included, for many thresholds at once."""

from functools import cached_property

import numpy as np

from benchmark.core.ground_truth import GroundTruth


def count_above(ascending: np.ndarray, thresholds: np.ndarray | float) -> np.ndarray:
    """Return how many of the sorted values are strictly above each threshold."""
    return len(ascending) - np.searchsorted(ascending, thresholds, side="right")


def compute_harmonic_mean(a: np.ndarray | float, b: np.ndarray | float) -> np.ndarray:
    """Return the element-wise harmonic mean, which is 0 where both values are 0."""
    return 2 * a * b / np.maximum(a + b, np.finfo(float).tiny)


class SortedScores:
    """One score for each row of `truth`, sorted once, after which each threshold costs a binary search."""

    def __init__(self, scores: np.ndarray, truth: GroundTruth) -> None:
        self.scores, self.truth = scores, truth
        starts, stops = truth.events
        anomalous = scores[truth.labels.values]
        lengths = stops - starts
        event_peaks = np.maximum.reduceat(anomalous, np.cumsum(lengths) - lengths)
        order = np.argsort(event_peaks)
        self.anomalous = np.sort(anomalous)
        self.normal = np.sort(scores[~truth.labels.values])
        self.event_peaks = event_peaks[order]
        self.top_event_row_counts = np.concatenate([[0], np.cumsum(lengths[order[::-1]])])

    def compute_row_metrics(self, thresholds: np.ndarray | float) -> dict[str, np.ndarray]:
        """Return each metric, shaped like `thresholds`, when the rows strictly above a threshold are flagged."""
        true_positives, false_positives = count_above(self.anomalous, thresholds), count_above(self.normal, thresholds)
        detected_event_count = count_above(self.event_peaks, thresholds)
        adjusted_true_positives = self.top_event_row_counts[detected_event_count]
        anomalous_count = max(len(self.anomalous), 1)
        precision = true_positives / np.maximum(true_positives + false_positives, 1)
        event_recall = detected_event_count / max(len(self.event_peaks), 1)
        return {
            "fc1": compute_harmonic_mean(precision, event_recall),
            "precision": precision,
            "event_recall": event_recall,
            "false_alarm_rate": false_positives / max(len(self.normal), 1),
            "f1": 2 * true_positives / (true_positives + false_positives + anomalous_count),
            "f1_point_adjusted": 2
            * adjusted_true_positives
            / (adjusted_true_positives + false_positives + anomalous_count),
        }

    @cached_property
    def sequence_peaks(self) -> tuple[np.ndarray, np.ndarray]:
        """Each sequence's highest score before its anomaly starts, and from then on."""
        parts = zip(self.truth.labels.with_values(self.scores), self.truth.onsets)
        peaks = [(part[:onset].max(initial=-np.inf), part[onset:].max(initial=-np.inf)) for part, onset in parts]
        before, after = np.array(peaks).T
        return before, after

    def compute_sequence_metrics(self, levels: np.ndarray | float) -> dict[str, np.ndarray]:
        """Return the metrics over sequences when a score at or above a level alarms. A premature alarm is false."""
        before, after = self.sequence_peaks
        is_faulty = self.truth.onsets < self.truth.labels.lengths
        thresholds = np.nextafter(levels, -np.inf)
        faulty_peaks = np.sort(np.maximum(before, after)[is_faulty])
        false_positives = count_above(np.sort(before), thresholds)
        false_negatives = len(faulty_peaks) - count_above(faulty_peaks, thresholds)
        true_positives = len(faulty_peaks) - false_negatives - count_above(np.sort(before[is_faulty]), thresholds)
        return {
            "sequence_f1": 2 * true_positives / np.maximum(2 * true_positives + false_positives + false_negatives, 1),
            "sequence_precision": true_positives / np.maximum(true_positives + false_positives, 1),
            "sequence_recall": true_positives / np.maximum(true_positives + false_negatives, 1),
        }
