"""Adaptive z-scores: each error against a fast moving mean and a slow moving variance."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt
from scipy.special import ndtri

from benchmark.scoring.base import Scoring
from benchmark.storage.arrays import Arrays
from benchmark.storage.compilation import compile_cached


@compile_cached(error_model="numpy")
def _update_moments(
    errors: np.ndarray,
    counts: np.ndarray,
    windows: np.ndarray,
    moments: np.ndarray,
    variance_caps: np.ndarray,
    min_variance: float,
    squared_z: np.ndarray,
) -> None:
    """Write each row's `squared_z`, then update `counts` and `moments` with the row. `squared_z` may have no rows.

    The first axis of `counts`, `windows` and `moments` is the mean, the recent variance and the long-run variance.
    Each is a plain average until its count reaches its window, and an exponential moving average from then on.
    """
    mean, recent_variance, long_run_variance = moments[0], moments[1], moments[2]
    for t in range(len(errors)):
        for index in range(3):
            counts[index] = min(counts[index] + 1, windows[index])
        mean_weight, recent_weight, long_run_weight = 1 / counts[0], 1 / counts[1], 1 / counts[2]
        if len(squared_z):
            for c in range(len(mean)):
                variance = min(long_run_variance[c], max(variance_caps[c], recent_variance[c]))
                squared_z[t, c] = (errors[t, c] - mean[c]) ** 2 / max(variance, min_variance)
        for c in range(len(mean)):
            deviation = errors[t, c] - mean[c]
            mean[c] += mean_weight * deviation
            recent_variance[c] += recent_weight * (deviation**2 - recent_variance[c])
            long_run_variance[c] += long_run_weight * (deviation**2 - long_run_variance[c])


@compile_cached()
def _average_largest_roots(squares: np.ndarray, count: int) -> np.ndarray:
    """Return the mean square root of the `count` largest values in each row of the non-negative `squares`."""
    means, largest = np.zeros(len(squares)), np.empty(count)  # `largest` is kept in ascending order
    for t in range(len(squares)):
        largest[:] = 0
        for square in squares[t]:
            if square > largest[0]:
                index = 0
                while index + 1 < count and largest[index + 1] < square:
                    largest[index] = largest[index + 1]
                    index += 1
                largest[index] = square
        for square in largest:
            means[t] += np.sqrt(square)
    return means / count


@dataclass(frozen=True)
class AdaptiveZ(Scoring):
    """The mean of the largest absolute z-scores in a row. A column's own score is its squared z-score.

    The mean follows a lasting change of level quickly, so the change scores high only at its onset. The number of
    columns that are averaged is fixed, so a fault on one channel scores the same however many channels there are.

    Attributes:
        mean_window: The time constant of each column's mean, in rows. The average restarts with each sequence.
        variance_window: The time constant of each column's variance about that mean, in rows.
        max_inflation: A standard deviation exceeds this multiple of its training value only while that of the last
            `mean_window` rows does too. This keeps a large fault from hiding the next one.
        top_columns: The number of largest z-scores that are averaged.
        floor: The lowest standard deviation.
    """

    is_adaptive = True
    mean_window: PositiveInt = 100
    variance_window: PositiveInt = 5000
    max_inflation: Annotated[float, Field(ge=1)] = 2
    top_columns: PositiveInt = 10
    floor: Annotated[float, Field(ge=1e-12)] = 0.005

    def fit(self, errors: np.ndarray) -> Arrays:
        moments = np.zeros((3, errors.shape[1]))
        moments[0] = errors[0]
        state = {"counts": np.zeros(3, np.int64), "moments": moments, "variance_caps": np.empty(0)}
        self._update_state(errors, state, np.empty((0, 0)))
        state["counts"][0] = 0  # a sequence's first row is scored against this mean, and then replaces it
        return state | {"variance_caps": self.max_inflation**2 * np.maximum(moments[2], self.floor**2)}

    def transform(self, errors: np.ndarray, state: Arrays) -> np.ndarray:
        squared_z = np.empty(errors.shape)
        self._update_state(errors, state, squared_z)
        return squared_z

    def combine(self, channel_scores: np.ndarray) -> np.ndarray:
        return _average_largest_roots(channel_scores, min(self.top_columns, channel_scores.shape[1]))

    def compute_min_threshold(self, false_alarm_rate: float) -> float:
        """Return the absolute z-score that one Gaussian column exceeds at `false_alarm_rate`."""
        return float(-ndtri(false_alarm_rate / 2))

    def _update_state(self, errors: np.ndarray, state: Arrays, squared_z: np.ndarray) -> None:
        windows = np.array([self.mean_window, self.mean_window, self.variance_window])
        arrays = state["counts"], windows, state["moments"], state["variance_caps"]
        _update_moments(np.ascontiguousarray(errors), *arrays, self.floor**2, squared_z)
