"""TSADIS (Tafazoli and Keogh 2023): each channel's matrix profile within its own sequence. It has no parameters."""

__lazy_modules__ = ["stumpy"]  # slow to import, and not needed for cached results

import math
import warnings
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
import stumpy
from pydantic import Field

from benchmark.core.entity import TrainingData
from benchmark.core.sequences import Sequences
from benchmark.core.settings import DATASET_WINDOW
from benchmark.models.base import Model
from benchmark.models.windows import require_rows


@dataclass
class Tsadis(Model):
    """TSADIS.

    Attributes:
        window: The subsequence length of the matrix profile, in rows.
    """

    output = "score"
    deterministic = True
    tiny: ClassVar[dict[str, Any]] = {"window": 16}
    window: Annotated[int, Field(ge=3)] = DATASET_WINDOW

    def fit(self, data: TrainingData, seed: int) -> None:
        self.scored = np.array(data.scored)

    @property
    def lookahead(self) -> float:
        return np.inf

    def errors(self, values: np.ndarray) -> np.ndarray:
        """Return each channel's profile times its rank at that step, so that the sum is the published score."""
        require_rows(values, self.window)
        profiles = np.column_stack([self._compute_profile(values[:, channel]) for channel in self.scored])
        return profiles * (1 + profiles.argsort(1).argsort(1))

    def entity_errors(self, name: str, data: TrainingData, test: Sequences) -> tuple[Sequences, Sequences]:
        return self.training_errors(data, int(test.lengths.max())), self.all_errors(test, data.scored)

    def training_errors(self, data: TrainingData, max_length: int | None = None) -> Sequences:
        """Only the validation rows' scores are ever read, so sequences before them are not profiled.

        A longer sequence holds nearer neighbours. So rows that are held out from a sequence are profiled apart from it,
        in pieces no longer than `max_length`, the longest test sequence.
        """
        rows, start = data.all_rows, data.validation_start
        first, stop = rows.bounds[rows.bounds <= start][-1], rows.bounds[rows.bounds > start][0]
        if data.with_validation and first < start:
            first = max(first, min(start, stop - 2 * self.window))
            piece_count = min(math.ceil((stop - first) / (max_length or stop)), (stop - first) // self.window)
            rows = Sequences(
                rows.values, np.union1d(rows.bounds, np.linspace(first, stop, piece_count + 1).astype(int))
            )
        errors = np.zeros((rows.rows, len(data.scored)), np.float32)
        errors[first:] = self.all_errors(rows.slice_rows(first, rows.rows), data.scored).values
        return data.all_rows.with_values(errors)

    def _compute_profile(self, channel: np.ndarray) -> np.ndarray:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # constant subsequences have distance 0
            profile = stumpy.stump(channel.astype(float), self.window).P_
        is_finite = np.isfinite(profile)
        min_distance = profile[is_finite].min() if is_finite.any() else 0
        return np.pad(np.where(is_finite, profile, min_distance), (0, self.window - 1), constant_values=min_distance)
