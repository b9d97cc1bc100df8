"""Thresholds that read the test labels. They compare detectors, and cannot be deployed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat

from benchmark.scoring.base import Scoring
from benchmark.thresholds.base import Threshold, ThresholdInputs, ThresholdResult
from benchmark.thresholds.label_free import TailP


@dataclass(frozen=True)
class TopK(Threshold):
    """Flags as many rows as are anomalous.

    Attributes:
        drop_kth: Flag one row fewer, as Garg et al. do.
    """

    uses_labels = True
    drop_kth: bool = False

    def compute(self, inputs: ThresholdInputs) -> ThresholdResult:
        index = len(inputs.scores) - 1 - max(inputs.truth.anomalous_row_count - self.drop_kth, 0)
        return ThresholdResult(float(np.partition(inputs.scores, index)[index]) if index >= 0 else -np.inf)


@dataclass(frozen=True)
class BestF(Threshold):
    """The exact optimum of each F-score."""

    uses_labels = True

    def compute(self, inputs: ThresholdInputs) -> ThresholdResult:
        if not inputs.truth.anomalous_row_count:
            return ThresholdResult(np.inf)
        sorted_scores = inputs.sorted_scores
        candidates = np.nextafter(np.unique(sorted_scores.anomalous), -np.inf)  # every optimum is one of these
        metrics = sorted_scores.compute_row_metrics(candidates)
        best = {name: float(candidates[metrics[name].argmax()]) for name in ("fc1", "f1", "f1_point_adjusted")}
        if inputs.truth.anomaly_types:
            levels = np.unique(sorted_scores.sequence_peaks)
            levels = np.append(levels[np.isfinite(levels)], np.inf)
            best["sequence_f1"] = float(levels[sorted_scores.compute_sequence_metrics(levels)["sequence_f1"].argmax()])
        return ThresholdResult(best.pop("fc1"), best)


@dataclass(frozen=True)
class BestTailP(Threshold):
    """The tail-p level with the best mean Fc1 over the whole dataset.

    Attributes:
        levels: The levels to choose from.
    """

    uses_labels = True
    levels: Annotated[tuple[NonNegativeFloat, ...], Field(min_length=1)] = (1, 2, 3, 4, 5)

    def compute_all(self, entities: Sequence[ThresholdInputs]) -> list[ThresholdResult]:
        levels = np.array(self.levels, float)
        fc1_sums = sum(
            inputs.sorted_scores.compute_row_metrics(levels * inputs.gaussian_channels)["fc1"]
            for inputs in entities
            if not inputs.truth.ungradable_reason
        )
        return TailP(float(levels[np.argmax(fc1_sums)])).compute_all(entities)

    def get_incompatibility(self, scoring: Scoring, model_output: str) -> str | None:
        return TailP().get_incompatibility(scoring, model_output)
