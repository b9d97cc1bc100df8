"""The interface of a scoring function."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat
from scipy.special import log_ndtr

from benchmark.core.settings import Validated
from benchmark.scoring.kernel import IDENTITY, Kernel
from benchmark.storage.arrays import Arrays

type KernelSigma = Annotated[NonNegativeFloat, Field(ge=0.1, le=100_000)]


@dataclass(frozen=True)
class Scoring(Validated, ABC):
    """Turns a model's errors into one score a row. A subclass is a frozen dataclass of settings.

    It writes `fit` and `transform`. All that it learns or remembers is kept in dictionaries of arrays, so that a
    detector can be saved and a monitor can be checkpointed.

    Attributes:
        is_gaussian: Each channel's score is -ln of a Gaussian tail probability, as the tail-p thresholds require.
        is_adaptive: A row's score depends on the rows before it.
    """

    is_gaussian: ClassVar[bool] = False
    is_adaptive: ClassVar[bool] = False

    @abstractmethod
    def fit(self, errors: np.ndarray) -> Arrays:
        """Return the statistics of the training `errors` [row, column]."""

    @abstractmethod
    def transform(self, errors: np.ndarray, state: Arrays) -> np.ndarray:
        """Return float64 scores [row, column] for the next chunk of one sequence's `errors` [row, column].

        `state` comes from `start_sequence`, and can be updated in place. The result must not depend on how the sequence
        is divided into chunks.
        """

    def start_sequence(self, statistics: Arrays) -> Arrays:
        """Return the state of a new sequence: by default a copy of the `statistics` that `fit` returned."""
        return {name: np.array(array) for name, array in statistics.items()}

    def combine(self, channel_scores: np.ndarray) -> np.ndarray:
        """Reduce the result of `transform` to one score a row: by default the sum."""
        return np.einsum("tc->t", channel_scores)

    def compute_min_threshold(self, false_alarm_rate: float) -> float:
        """Return the lowest value that `threshold=auto` may choose, however little the validation scores vary."""
        return -np.inf

    def limit_window(self, test_row_count: int) -> "Scoring":
        """Return the scoring function to use on this many test rows."""
        return self

    @property
    def kernel(self) -> Kernel:
        """The filter that smooths the scores over time."""
        return IDENTITY

    @property
    def unsmoothed(self) -> "Scoring":
        """The same function without its kernel. Functions for which this is equal share their computation."""
        return self


def compute_neg_log_survival(z: np.ndarray) -> np.ndarray:
    """Return -ln(1 - Φ(z)), overwriting `z`."""
    return np.negative(log_ndtr(np.negative(z, out=z), out=z), out=z)
