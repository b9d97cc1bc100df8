"""The interface of a threshold."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from benchmark.core.exceptions import InputError
from benchmark.core.ground_truth import GroundTruth
from benchmark.core.sequences import Sequences
from benchmark.core.settings import Validated
from benchmark.metrics.sorted_scores import SortedScores
from benchmark.scoring.base import Scoring
from benchmark.storage.arrays import Arrays
from benchmark.thresholds.limits import Limits


@dataclass(frozen=True)
class ThresholdInputs:
    """What a threshold can read about one entity.

    Attributes:
        scores: One score for each evaluated test row.
        truth: The labels of those rows. A threshold receives them only if it declares `uses_labels`.
        gaussian_channels: The number of Gaussian channel scores in each score, or 0 if they are not Gaussian.
        errors: The model's errors [row, column] on those rows.
        values: The scaled values [row, channel] of those rows.
        train_values: The scaled training values [row, channel], validation rows included.
        scored: The indices of the channels that are scored.
        warmup: The number of leading rows of each sequence whose errors are placeholders.
        discrete: Whether each sequence is classified as a whole.
        scoring: The scoring function that computed the scores, if it is known.
    """

    scores: np.ndarray
    truth: GroundTruth
    get_validation_scores: Callable[[], Sequences] | None = None
    gaussian_channels: int = 0
    errors: Sequences | None = None
    values: Sequences | None = None
    train_values: Sequences | None = None
    scored: tuple[int, ...] = ()
    warmup: int = 0
    discrete: bool = False
    scoring: Scoring | None = None

    @property
    def validation_scores(self) -> Sequences:
        """One score for each validation row, computed on first use. `.values` is the flat array."""
        if self.get_validation_scores is None:
            raise InputError("this threshold needs the scores of validation rows: pass `validation`")
        return self.get_validation_scores()

    @cached_property
    def sorted_scores(self) -> SortedScores:
        return SortedScores(self.scores[: self.truth.labels.rows], self.truth)


@dataclass(frozen=True)
class ThresholdResult:
    """A calibrated threshold. Rows with a score strictly above `value` are flagged.

    Attributes:
        per_metric: Other values, for metrics that are each evaluated at their own optimum.
        alarms: The flags of the test rows, from a rule that needs the whole series and cannot be streamed.
        limits: Static limits. A row in which a sensor leaves them is flagged whatever its score.
        state: The initial state of an adaptive threshold, of which `Threshold.flag_rows` gets a copy for each sequence.
    """

    value: float
    per_metric: dict[str, float] = field(default_factory=dict)
    alarms: np.ndarray | None = None
    limits: Limits | None = None
    state: Arrays = field(default_factory=dict)


@dataclass(frozen=True)
class Threshold(Validated):
    """Turns scores into flags. A subclass is a frozen dataclass of settings, and writes `compute`.

    Attributes:
        uses_labels: It reads the test labels, so it compares detectors and cannot be deployed.
        lookahead: The number of later rows that a row's flag depends on.
        watch_limits: Also flag rows in which a sensor leaves its static limits.
    """

    uses_labels: ClassVar[bool] = False
    lookahead: ClassVar[float] = 0
    watch_limits: bool = field(default=False, kw_only=True)

    def compute(self, inputs: ThresholdInputs) -> ThresholdResult:
        """Return one entity's threshold."""
        raise NotImplementedError

    def compute_all(self, entities: Sequence[ThresholdInputs]) -> list[ThresholdResult]:
        """Return each entity's threshold. Override this in place of `compute` to share a choice among entities."""
        return [self.compute(inputs) for inputs in entities]

    def flag_rows(self, scores: np.ndarray, result: ThresholdResult, state: Arrays) -> np.ndarray:
        """Return the flags for the next chunk of one sequence's `scores`. An adaptive threshold updates `state`."""
        return scores > result.value

    def flag_sequences(self, scores: Sequences, result: ThresholdResult) -> np.ndarray:
        """Return the flags of whole sequences, each of which is one chunk."""
        if result.alarms is not None:
            return result.alarms
        return np.concatenate([self.flag_rows(sequence, result, deepcopy(result.state)) for sequence in scores])

    def get_incompatibility(self, scoring: Scoring, model_output: str) -> str | None:
        """Return why this threshold cannot follow `scoring` and a model with this `output`, or None if it can."""
        return "the model has output='decision', which needs threshold=own" if model_output == "decision" else None

    def calibrate_entities(self, entities: Sequence[ThresholdInputs]) -> list[ThresholdResult]:
        """Call `compute_all`, withholding the labels unless `uses_labels`, and add the static limits."""
        if not self.uses_labels:
            entities = [replace(inputs, truth=GroundTruth.create_unlabelled()) for inputs in entities]
        results = zip(entities, self.compute_all(entities), strict=True)
        return [replace(result, limits=self._fit_limits(inputs)) for inputs, result in results]

    def _fit_limits(self, inputs: ThresholdInputs) -> Limits | None:
        if not self.watch_limits or inputs.train_values is None or inputs.discrete:
            return None
        return Limits.fit(inputs.train_values.values[:, inputs.scored])
