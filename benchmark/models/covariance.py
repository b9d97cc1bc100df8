"""Models of how the channels vary together at one step."""

from dataclasses import dataclass

import numpy as np

from benchmark.core.entity import TrainingData
from benchmark.models.base import Model
from benchmark.training.hyperparameters import Ridge


@dataclass
class CrossChannel(Model):
    """The absolute residual of a ridge regression of each channel on all the others.

    Attributes:
        ridge: Added to the diagonal of the covariance matrix.
    """

    deterministic = True
    ridge: Ridge = 1e-3

    def fit(self, data: TrainingData, seed: int) -> None:
        values = data.series.values
        self.mean = values.mean(0, dtype=float).astype(np.float32)
        covariance = np.cov(values.T, ddof=0) + self.ridge * np.eye(data.channels)
        self.precision = np.linalg.inv(covariance).astype(np.float32)

    def errors(self, values: np.ndarray) -> np.ndarray:
        return np.abs((values - self.mean) @ (self.precision / self.precision.diagonal()))


@dataclass
class Mahalanobis(CrossChannel):
    """Each channel's term of the squared Mahalanobis distance, which is their sum."""

    output = "score"

    def errors(self, values: np.ndarray) -> np.ndarray:
        centred = values - self.mean
        return centred * (centred @ self.precision)
