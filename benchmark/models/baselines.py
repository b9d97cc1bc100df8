"""Two baselines without parameters."""

from dataclasses import dataclass

import numpy as np

from benchmark.core.entity import TrainingData
from benchmark.models.base import Model
from benchmark.storage.fingerprint import compute_digest


@dataclass
class RawSignal(Model):
    """The scaled signal itself, with its sign."""

    deterministic = True

    def fit(self, data: TrainingData, seed: int) -> None:
        pass

    def errors(self, values: np.ndarray) -> np.ndarray:
        return values.copy()


@dataclass
class Random(Model):
    """Uniform noise, as the chance level."""

    def fit(self, data: TrainingData, seed: int) -> None:
        self.key = int(compute_digest(seed, data.series.values[:1000])[:15], 16)

    def errors(self, values: np.ndarray) -> np.ndarray:
        # The key includes the first row, or else the test rows would repeat the training rows' noise.
        return np.random.default_rng([self.key, int(compute_digest(values[:1]), 16)]).random(values.shape, np.float32)

    @property
    def streams(self) -> bool:
        return False
