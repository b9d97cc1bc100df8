"""Thresholds that need no test label."""

from dataclasses import dataclass, field

import numpy as np
from pydantic import NonNegativeFloat
from scipy.special import gammainccinv

from benchmark.core.exceptions import InputError
from benchmark.core.sequences import Sequences
from benchmark.core.settings import Fraction
from benchmark.scoring.base import Scoring
from benchmark.thresholds.base import Threshold, ThresholdInputs, ThresholdResult

MIN_BLOCK_COUNT, MAX_BLOCK_COUNT = 3, 9
MIN_BLOCK_ROWS = 100  # unless that gives fewer than MIN_BLOCK_COUNT blocks
QUANTILE_HEADROOM = 1.25  # keeps the threshold above peaks that recur in most blocks
MIN_FALSE_ALARM_RATE = 1e-9  # a target of 0 would give an infinite threshold
MIN_SEQUENCE_COUNT = 8  # for the quartiles of their peaks to be meaningful


@dataclass(frozen=True)
class Fixed(Threshold):
    """A given value."""

    value: float

    def compute(self, inputs: ThresholdInputs) -> ThresholdResult:
        return ThresholdResult(self.value)


@dataclass(frozen=True)
class TailP(Threshold):
    """A fixed tail probability on the average channel (Garg et al. 2021).

    Attributes:
        level: -ln of that probability.
    """

    level: NonNegativeFloat = 3

    def compute(self, inputs: ThresholdInputs) -> ThresholdResult:
        if not inputs.gaussian_channels:
            raise InputError("tail-p needs the number of Gaussian scores in each sum: pass `gaussian_channels`")
        return ThresholdResult(float(self.level * inputs.gaussian_channels))

    def get_incompatibility(self, scoring: Scoring, model_output: str) -> str | None:
        return None if scoring.is_gaussian else "tail-p needs Gaussian scores"


@dataclass(frozen=True)
class ValidationMax(Threshold):
    """The highest score of the validation rows."""

    def compute(self, inputs: ThresholdInputs) -> ThresholdResult:
        return ThresholdResult(float(inputs.validation_scores.values.max()))


@dataclass(frozen=True)
class ValidationQuantile(Threshold):
    """A quantile of the validation scores. With too few rows it is their maximum.

    Attributes:
        false_alarm_rate: The largest fraction of the validation rows that is flagged.
    """

    false_alarm_rate: Fraction = 0.001

    def compute(self, inputs: ThresholdInputs) -> ThresholdResult:
        scores = inputs.validation_scores.values
        return ThresholdResult(float(np.quantile(scores, 1 - self.false_alarm_rate, method="higher")))


@dataclass(frozen=True)
class Auto(ValidationQuantile):
    """The default without labels: an upper bound on the validation scores that a few anomalies among them cannot move.

    Each quantile is the median of that quantile over consecutive blocks of the validation rows. Discrete sequences get
    the highest peak that is not an outlier.

    Attributes:
        false_alarm_rate: The fraction of normal rows that should at most be flagged.
        level: If positive, the threshold on Gaussian scores is at least tail-p at this level.
        headroom: The factor on the extrapolated quantile's distance from the median, since test data varies more.
    """

    level: NonNegativeFloat = 0
    headroom: NonNegativeFloat = 2
    watch_limits: bool = field(default=True, kw_only=True)

    def compute(self, inputs: ThresholdInputs) -> ThresholdResult:
        validation = inputs.validation_scores
        if inputs.discrete and len(validation) >= MIN_SEQUENCE_COUNT:
            return ThresholdResult(float(np.nextafter(_find_highest_normal_peak(validation), np.inf)))
        rate = max(self.false_alarm_rate, MIN_FALSE_ALARM_RATE)
        block_count = min(max(validation.rows // MIN_BLOCK_ROWS, MIN_BLOCK_COUNT), MAX_BLOCK_COUNT, validation.rows)
        blocks = np.array_split(validation.values, block_count)
        quantiles = [np.quantile(block, [0.5, 0.9, 1 - rate], method="higher") for block in blocks]
        median, decile, quantile = np.median(quantiles, axis=0)
        # An exponential tail through the median and the top decile reaches `rate` at this distance from the median.
        tail_distance = (decile - median) * np.log(0.5 / rate) / np.log(0.5 / 0.1)
        distance = max(self.headroom * tail_distance, QUANTILE_HEADROOM * (quantile - median))
        return ThresholdResult(float(max(median + distance, self._compute_floor(inputs, rate))))

    def _compute_floor(self, inputs: ThresholdInputs, rate: float) -> float:
        """Return the threshold for Gaussian errors, which applies where the validation scores are nearly constant."""
        if count := inputs.gaussian_channels:  # a sum of `count` independent Gaussian scores is Gamma distributed
            return max(float(gammainccinv(count, rate)), self.level * count)
        return inputs.scoring.compute_min_threshold(rate) if inputs.scoring else -np.inf


def _find_highest_normal_peak(sequences: Sequences) -> float:
    """Apply Tukey's fence to the logarithm of each sequence's peak above the median score."""
    peaks = np.array([sequence.max() for sequence in sequences])
    heights = peaks - np.median(sequences.values)
    if (heights > 0).mean() < 0.5:  # mostly constant scores do not bound a normal peak
        return float(peaks.max())
    low, high = np.quantile(heights[heights > 0], [0.25, 0.75])
    return float(peaks[heights <= high * (high / low) ** 1.5].max())


@dataclass(frozen=True)
class OwnDecision(Threshold):
    """The decision of a model with `output = "decision"`."""

    def compute(self, inputs: ThresholdInputs) -> ThresholdResult:
        return ThresholdResult(0.5)

    def get_incompatibility(self, scoring: Scoring, model_output: str) -> str | None:
        return None if model_output == "decision" else "threshold=own needs a model with output='decision'"
