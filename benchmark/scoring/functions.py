"""The scoring functions of Garg et al. 2021."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat

from benchmark.core.settings import DATASET_GAUSS_WINDOW
from benchmark.scoring.base import KernelSigma, Scoring, compute_neg_log_survival
from benchmark.scoring.kernel import IDENTITY, Kernel
from benchmark.scoring.rolling import ZERO_DEVIATION, compute_rolling_z, start_rolling_state
from benchmark.storage.arrays import Arrays

CHUNK_ROWS = 4096


@dataclass(frozen=True)
class Own(Scoring):
    """The score that the model itself computes, summed over its columns."""

    def fit(self, errors: np.ndarray) -> Arrays:
        return {}

    def transform(self, errors: np.ndarray, state: Arrays) -> np.ndarray:
        return errors.astype(float)


@dataclass(frozen=True)
class Error(Scoring):
    """The root mean square, over the channels, of the errors minus their training mean.

    Attributes:
        lone_channel_as_is: With one channel, the score is the error itself.
    """

    lone_channel_as_is: bool = False

    def fit(self, errors: np.ndarray) -> Arrays:
        is_unchanged = self.lone_channel_as_is and errors.shape[1] == 1
        return {"mean": np.zeros(1) if is_unchanged else errors.mean(0, dtype=float)}

    def transform(self, errors: np.ndarray, state: Arrays) -> np.ndarray:
        return errors - state["mean"]

    def combine(self, channel_scores: np.ndarray) -> np.ndarray:
        if self.lone_channel_as_is and channel_scores.shape[1] == 1:
            return channel_scores[:, 0]
        return np.sqrt(np.einsum("tc,tc->t", channel_scores, channel_scores) / channel_scores.shape[1])


@dataclass(frozen=True)
class StaticGaussian(Scoring):
    """Gauss-S: -ln of each error's upper tail probability under a Gaussian fitted to the training errors.

    Attributes:
        floor: The lowest standard deviation.
    """

    is_gaussian = True
    floor: NonNegativeFloat = 0.01

    def fit(self, errors: np.ndarray) -> Arrays:
        is_constant = errors.min(0) == errors.max(0)
        mean = np.where(is_constant, errors[0], errors.mean(0, dtype=float))
        squares = sum(
            np.square(errors[row : row + CHUNK_ROWS] - mean).sum(0) for row in range(0, len(errors), CHUNK_ROWS)
        )
        deviation = np.maximum(np.sqrt(squares / len(errors)), self.floor)
        return {"mean": mean, "deviation": np.where(deviation > 0, deviation, ZERO_DEVIATION)}

    def transform(self, errors: np.ndarray, state: Arrays) -> np.ndarray:
        centered = errors - state["mean"]
        return compute_neg_log_survival(np.divide(centered, state["deviation"], out=centered))


@dataclass(frozen=True)
class DynamicGaussian(Scoring):
    """Gauss-D: the Gaussian is fitted to a sliding window of errors. With `sigma` it is smoothed, which is Gauss-D-K.

    Attributes:
        window: The sliding window's length in rows.
        floor: The lowest standard deviation.
        padded: Fill a window that is longer than the training data with zeros, as Garg et al. do.
        sigma: The smoothing kernel's standard deviation in rows, or None for no smoothing.
        causal: Smooth over earlier rows only.
    """

    is_gaussian = is_adaptive = True
    window: Annotated[int, Field(ge=2, le=10_000_000)] = DATASET_GAUSS_WINDOW
    floor: NonNegativeFloat = 1e-6
    padded: bool = False
    sigma: KernelSigma | None = None
    causal: bool = False

    def fit(self, errors: np.ndarray) -> Arrays:
        history = errors[1 - self.window :].astype(float, order="C")
        if self.padded:
            history = np.pad(history, ((self.window - 1 - len(history), 0), (0, 0)))
        return {"history": history}

    def start_sequence(self, statistics: Arrays) -> Arrays:
        return start_rolling_state(statistics, self.window)

    def transform(self, errors: np.ndarray, state: Arrays) -> np.ndarray:
        return compute_neg_log_survival(compute_rolling_z(errors, state, float(self.floor)))

    def limit_window(self, test_row_count: int) -> Scoring:
        return replace(self, window=max(2, min(self.window, test_row_count - 1))) if self.padded else self

    @property
    def kernel(self) -> Kernel:
        return IDENTITY if self.sigma is None else Kernel.from_sigma(self.sigma, self.causal)

    @property
    def unsmoothed(self) -> Scoring:
        return replace(self, sigma=None, causal=False)
