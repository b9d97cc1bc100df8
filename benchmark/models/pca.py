"""PCA as Garg et al. use it: the error is the squared reconstruction residual in standardised units."""

from dataclasses import dataclass, replace

import numpy as np

from benchmark.core.entity import TrainingData
from benchmark.models.base import Model
from benchmark.models.projection import Projection
from benchmark.storage.arrays import Arrays
from benchmark.training.hyperparameters import ExplainedVariance


@dataclass
class Pca(Model):
    """Keeps fewer components than there are channels, since a complete basis would leave no residual.

    With one channel it keeps none, and the error is the squared standardised distance from the training mean.

    Attributes:
        variance: Fraction of the training variance that the components explain.
    """

    deterministic = True
    variance: ExplainedVariance = 0.9

    def fit(self, data: TrainingData, seed: int) -> None:
        projection = Projection.fit(data.series.values, self.variance, standardise=True)
        self.projection = replace(projection, components=projection.components[: data.channels - 1])

    def errors(self, values: np.ndarray) -> np.ndarray:
        return self.projection.compute_squared_residuals(values)

    def state(self) -> Arrays:
        return dict(vars(self.projection))

    def load_state(self, state: Arrays) -> None:
        self.projection = Projection(**state)
