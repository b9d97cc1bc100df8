"""A baseline that checks whether each channel is within its training range."""

from dataclasses import dataclass

import numpy as np

from benchmark.core.entity import TrainingData
from benchmark.models.base import Model


@dataclass
class RangeCheck(Model):
    """The distance outside the range of the fit rows. The validation rows are left to calibrate the threshold."""

    output = "score"
    deterministic = True

    def fit(self, data: TrainingData, seed: int) -> None:
        fitted = data.series.values[: max(1, data.validation_start)]
        self.low, self.high = fitted.min(0), fitted.max(0)

    def errors(self, values: np.ndarray) -> np.ndarray:
        return np.abs(values - values.clip(self.low, self.high))
