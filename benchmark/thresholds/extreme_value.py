"""Peaks over threshold (POT) and its streaming form (SPOT), of Siffer et al. 2017."""

__lazy_modules__ = ["scipy.stats"]

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt
from scipy.stats import genpareto

from benchmark.storage.arrays import Arrays
from benchmark.thresholds.base import Threshold, ThresholdInputs, ThresholdResult

MIN_PEAK_COUNT = 10  # fewer cannot determine the shape parameter, so the tail is taken as exponential


@dataclass(frozen=True)
class Pot(Threshold):
    """A quantile of a generalized Pareto distribution that is fitted to the highest validation scores.

    Attributes:
        false_alarm_rate: The probability that a normal score exceeds the threshold; q in the paper.
        initial_quantile: The quantile above which scores are peaks. It is at most 1 - `false_alarm_rate`.
    """

    false_alarm_rate: Annotated[float, Field(gt=0, le=1)] = 0.001
    initial_quantile: Annotated[float, Field(ge=0, lt=1)] = 0.98

    def compute(self, inputs: ThresholdInputs) -> ThresholdResult:
        scores = inputs.validation_scores.values
        peak_level, excesses = self._find_peaks(scores)
        return ThresholdResult(peak_level + self._extrapolate_excess(excesses, len(excesses) / len(scores)))

    def _find_peaks(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the initial threshold, and by how much each higher score exceeds it."""
        peak_level = float(np.quantile(scores, min(self.initial_quantile, 1 - self.false_alarm_rate), method="lower"))
        return peak_level, scores[scores > peak_level] - peak_level

    def _extrapolate_excess(self, excesses: np.ndarray, peak_rate: float) -> float:
        """Return the excess that scores pass at `false_alarm_rate`, if the fraction `peak_rate` of them are peaks."""
        if peak_rate <= self.false_alarm_rate:
            return 0.0
        shape, scale, unit = 0.0, 1.0, excesses.mean()
        if len(np.unique(excesses)) >= MIN_PEAK_COUNT:
            shape, _, scale = genpareto.fit(excesses / unit, 0.1, floc=0, scale=1)
        return float(unit * genpareto.isf(self.false_alarm_rate / peak_rate, shape, scale=scale))


@dataclass(frozen=True)
class Spot(Pot):
    """POT that goes on learning: each unflagged test score above the initial threshold becomes a peak.

    Attributes:
        refit_interval: The number of new peaks after which the distribution is fitted again. The paper has 1.
        max_peaks: Only this many of the latest peaks are fitted, which bounds the memory. The paper keeps all.
    """

    refit_interval: PositiveInt = 25
    max_peaks: Annotated[int, Field(ge=MIN_PEAK_COUNT)] = 2000

    def compute(self, inputs: ThresholdInputs) -> ThresholdResult:
        scores, value = inputs.validation_scores.values, super().compute(inputs).value
        peak_level, excesses = self._find_peaks(scores)
        state = {
            "value": value,
            "peak_level": peak_level,
            "excesses": excesses[-self.max_peaks :],
            "peak_count": len(excesses),
            "normal_count": len(scores),
        }
        return ThresholdResult(value, state={name: np.array(entry, ndmin=1) for name, entry in state.items()})

    def flag_rows(self, scores: np.ndarray, result: ThresholdResult, state: Arrays) -> np.ndarray:
        flags, flagged_count, peak_level = np.zeros(len(scores), bool), 0, state["peak_level"][0]
        for row in np.flatnonzero(scores > peak_level):
            if scores[row] > state["value"][0]:
                flags[row], flagged_count = True, flagged_count + 1
                continue
            state["excesses"] = np.append(state["excesses"], scores[row] - peak_level)[-self.max_peaks :]
            state["peak_count"] = state["peak_count"] + 1
            if state["peak_count"][0] % self.refit_interval == 0:
                peak_rate = state["peak_count"][0] / (state["normal_count"][0] + row + 1 - flagged_count)
                state["value"] = np.array([peak_level + self._extrapolate_excess(state["excesses"], peak_rate)])
        state["normal_count"] = state["normal_count"] + len(scores) - flagged_count
        return flags
