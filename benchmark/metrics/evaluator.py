"""All the metrics of one entity. An undefined metric is left out, with its reason; it is never reported as 0."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from benchmark.core.sequences import find_runs
from benchmark.metrics.affiliation import compute_affiliation_metrics
from benchmark.metrics.areas import compute_curve_areas
from benchmark.metrics.base import Metric
from benchmark.metrics.diagnosis import ChannelScoreSum, compute_diagnosis_metrics, rank_channels
from benchmark.metrics.online import SequenceOutcome, classify_sequences, compute_online_metrics
from benchmark.metrics.ranges import compute_range_metrics
from benchmark.metrics.registry import DETECTION_METRICS, DIAGNOSIS_METRICS, SEQUENCE_METRICS
from benchmark.metrics.sorted_scores import SortedScores
from benchmark.metrics.vus import compute_vus


class MetricValues(dict[str, float]):
    """Values by metric name. `missing` maps each undefined metric to the reason."""

    def __init__(self) -> None:
        self.missing: dict[str, str] = {}


@dataclass(frozen=True)
class EntityResult:
    metrics: MetricValues
    outcomes: list[SequenceOutcome] = field(default_factory=list)


@dataclass(frozen=True)
class MetricEvaluator:
    """Evaluates one entity's scores at any number of thresholds. Threshold-free metrics are computed once."""

    sorted_scores: SortedScores
    vus_buffer: int = 100
    sum_channel_scores: ChannelScoreSum | None = None
    user_metrics: Mapping[str, Metric] = field(default_factory=dict)

    @cached_property
    def channel_rankings(self) -> dict[int, list[int]]:
        return rank_channels(self.sum_channel_scores, self.sorted_scores.truth) if self.sum_channel_scores else {}

    @cached_property
    def threshold_free_metrics(self) -> dict[str, float]:
        truth = self.sorted_scores.truth
        diagnosis = compute_diagnosis_metrics(self.channel_rankings, truth) if self.channel_rankings else {}
        return compute_curve_areas(self.sorted_scores) | compute_vus(self.sorted_scores, self.vus_buffer) | diagnosis

    def evaluate_threshold(
        self,
        threshold: float,
        per_metric: Mapping[str, float] | None = None,
        alarms: np.ndarray | None = None,
        lookahead: float = 0,
    ) -> EntityResult:
        """Return the metrics when the scores strictly above `threshold` are flagged.

        Args:
            threshold: The value for all metrics that `per_metric` does not name.
            per_metric: Other values, by metric name.
            alarms: The flags themselves, if they do not follow from one value. They override both other arguments.
            lookahead: The number of rows by which each alarm is delayed.
        """
        truth, metrics, outcomes = self.sorted_scores.truth, MetricValues(), []
        decisions, per_metric = self.sorted_scores, per_metric or {}
        if alarms is not None and truth.labels.rows:
            decisions, threshold, per_metric = SortedScores(alarms.astype(float), truth), 0.5, {}
        metrics.update({name: float(value) for name, value in decisions.compute_row_metrics(threshold).items()})
        if truth.ungradable_reason:
            row_counts = {"false_alarm_rate": truth.normal_row_count, "event_recall": truth.anomalous_row_count}
            for name in [name for name in metrics if not row_counts.get(name)]:
                del metrics[name]
        else:
            for name in per_metric.keys() & metrics.keys():
                metrics[name] = float(decisions.compute_row_metrics(per_metric[name])[name])
            metrics.update(self.threshold_free_metrics | self._evaluate_flags(decisions.scores > threshold))
        if truth.anomaly_types:
            level = per_metric.get("sequence_f1", threshold)
            outcomes = classify_sequences(decisions.scores, truth, level, lookahead)
            if truth.anomalous_row_count:
                metrics.update(
                    {name: float(value) for name, value in decisions.compute_sequence_metrics(level).items()}
                )
                metrics.update(compute_online_metrics(outcomes, truth, self.sum_channel_scores))
        expected = [
            *DETECTION_METRICS,
            *(DIAGNOSIS_METRICS if truth.causes else ()),
            *(SEQUENCE_METRICS if truth.anomaly_types else ()),
        ]
        reasons = dict.fromkeys(expected, "no score per channel") | dict.fromkeys(self.user_metrics, "no value")
        metrics.missing = {
            name: truth.ungradable_reason or reason for name, reason in reasons.items() if name not in metrics
        }
        return EntityResult(metrics, outcomes)

    def _evaluate_flags(self, flags: np.ndarray) -> dict[str, float]:
        truth = self.sorted_scores.truth
        ranges = find_runs(truth.labels.with_values(flags))
        user_values = {
            name: metric.compute(self.sorted_scores.scores.copy(), flags.copy(), truth.labels.values.copy())
            for name, metric in self.user_metrics.items()
        }
        return (
            compute_affiliation_metrics(ranges, truth)
            | compute_range_metrics(ranges, truth.events)
            | {name: float(value) for name, value in user_values.items() if value is not None and np.isfinite(value)}
        )
