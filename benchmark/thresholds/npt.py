"""NASA's non-parametric threshold (Hundman et al. 2018), with the settings of their telemanom."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import PositiveInt
from scipy.ndimage import maximum_filter1d

from benchmark.core.exceptions import InputError
from benchmark.core.sequences import Sequences, find_runs
from benchmark.core.settings import Fraction
from benchmark.scoring.base import Scoring
from benchmark.scoring.functions import Error
from benchmark.thresholds.base import Threshold, ThresholdInputs, ThresholdResult

STEP = 70
BLOCK = 30 * STEP
MAX_RUNS = 5
NEGLIGIBLE = 0.05


def _dilate_flags(flags: np.ndarray, radius: int) -> np.ndarray:
    return maximum_filter1d(flags, 2 * radius + 1, mode="constant")


def _list_runs(flags: np.ndarray) -> list[tuple[int, int]]:
    return list(zip(*find_runs(Sequences.from_arrays([flags]))))


@dataclass(frozen=True)
class NonParametric(Threshold):
    """For each block of smoothed errors, the level that most lowers their mean and deviation with the fewest alarms.

    Attributes:
        span: The span of the exponential smoothing, in rows.
        buffer: The number of rows flagged on each side of an exceedance.
        min_drop: The relative gap between consecutive peaks below which the lower ones are discarded.
    """

    lookahead = BLOCK - 1
    span: PositiveInt = 105
    buffer: PositiveInt = 100
    min_drop: Fraction = 0.13

    def get_incompatibility(self, scoring: Scoring, model_output: str) -> str | None:
        return None if isinstance(scoring, Error) else "npt reads the errors themselves, so it goes with scoring=error"

    def compute(self, inputs: ThresholdInputs) -> ThresholdResult:
        if inputs.errors is None or inputs.values is None:
            raise InputError("npt needs a model's errors and the test values")
        alarms, warmup = np.zeros(inputs.errors.rows, bool), inputs.warmup
        for part, errors, values in zip(inputs.errors.with_values(alarms), inputs.errors, inputs.values):
            if len(part) > warmup:
                part[warmup:] = self.flag_sequence(errors[warmup:].mean(1), values[warmup:, inputs.scored], warmup)
        return ThresholdResult(0.5, alarms=alarms)

    def flag_sequence(self, errors: np.ndarray, values: np.ndarray, window: int) -> np.ndarray:
        rows = len(errors)
        smooth = pd.Series(errors, dtype=float).ewm(span=self.span).mean().to_numpy(copy=True)
        if window:
            smooth[:window] = smooth[: 2 * window].mean()
        ignored_row_count = 0 if rows < 1800 else window if rows < 2500 else 2 * window
        last = max(0, (rows - BLOCK) // STEP) * STEP
        flagged = np.zeros(rows, bool)
        for start in range(0, last + 1, STEP):
            block = slice(start, rows if start == last else start + BLOCK)
            first_new_row = len(smooth[block]) - STEP if start else ignored_row_count
            flagged[block] |= self._flag_block(smooth[block], values[block], first_new_row, flagged[block])
        for start, stop in _list_runs(flagged):
            flagged[start] = stop - start > 1
        return flagged

    def _flag_block(
        self, errors: np.ndarray, values: np.ndarray, first_new_row: int, earlier_flags: np.ndarray
    ) -> np.ndarray:
        flagged = np.zeros(len(errors), bool)
        mean, deviation, peak = errors.mean(), errors.std(), errors.max()
        # Only a side with a high point near the kept rows can flag one of them.
        near = slice(max(first_new_row - self.buffer, 0), None)
        sides = [side for side in (errors, 2 * mean - errors) if (side[near] >= mean + 2.5 * deviation).any()]
        if peak <= NEGLIGIBLE or not sides or not deviation:
            return flagged
        floor = NEGLIGIBLE * np.ptp(np.percentile(values, [5, 95]))
        if deviation <= NEGLIGIBLE * values.std() and peak <= floor:
            return flagged
        for side in sides:
            candidates = _dilate_flags(
                (side >= self._choose_level(side, mean, deviation)) & (side > floor), self.buffer
            )
            candidates[:first_new_row] = False
            flagged |= self._prune_runs(side, candidates, earlier_flags)
        return flagged

    def _choose_level(self, errors: np.ndarray, mean: float, deviation: float) -> float:
        best, level = -np.inf, mean + 12 * deviation
        nearby = maximum_filter1d(errors, 2 * self.buffer - 1, mode="nearest")
        for candidate in mean + deviation * np.arange(2.5, 12, 0.5):
            alarms = nearby >= candidate
            size, count = alarms.sum(), len(_list_runs(alarms))
            if not size:
                break
            rest = errors[errors < candidate]
            gain = ((mean - rest.mean()) / mean + (deviation - rest.std()) / deviation) / (count**2 + size)
            if gain >= best and count <= MAX_RUNS and size < len(errors) / 2:
                best, level = gain, candidate
        return level

    def _prune_runs(self, errors: np.ndarray, candidates: np.ndarray, earlier_flags: np.ndarray) -> np.ndarray:
        """Keep the runs whose peaks exceed the highest unflagged error by `min_drop`."""
        spans = sorted(_list_runs(candidates), key=lambda span: -errors[slice(*span)].max())
        peaks = np.array(
            [*(errors[start:stop].max() for start, stop in spans), errors[~(candidates | earlier_flags)].max(initial=0)]
        )
        drops = np.flatnonzero(peaks[:-1] - peaks[1:] >= self.min_drop * peaks[:-1])
        kept = np.zeros(len(errors), bool)
        for start, stop in spans[: drops.max(initial=-1) + 1]:
            kept[start:stop] = True
        return kept
