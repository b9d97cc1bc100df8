"""A one-class SVM on windows of principal components (Schölkopf et al. 2001). Its output is a binary decision."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, PositiveInt
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import OneClassSVM

from benchmark.core.entity import TrainingData
from benchmark.core.settings import DATASET_STRIDE, DATASET_WINDOW
from benchmark.models.flat_windows import FlatWindowModel
from benchmark.models.projection import Projection
from benchmark.training.hyperparameters import ExplainedVariance

MAX_GRAM_WINDOWS = 16_000  # up to this count the kernel matrix is precomputed, in at most 2 GB
CHUNK_VALUES = 2**23


@dataclass
class OneClassSvm(FlatWindowModel):
    """The one-class SVM.

    Attributes:
        nu: An upper bound on the fraction of training windows outside the boundary.
        variance: The fraction of the variance that the principal components must explain.
    """

    output = "decision"
    deterministic = True
    tiny: ClassVar[dict[str, Any]] = {"window": 8}
    window: PositiveInt = DATASET_WINDOW
    stride: PositiveInt = DATASET_STRIDE
    nu: Annotated[float, Field(gt=0, le=1)] = 0.48899
    variance: ExplainedVariance = 0.9

    def fit(self, data: TrainingData, seed: int) -> None:
        starts = self.get_training_starts(data)
        projection = Projection.fit(data.series.values, self.variance, standardise=False)
        self.mean, self.scale, self.components = projection.mean, projection.scale, projection.components
        windows = self._project_windows(data.series.values)[starts]
        if len(windows) <= MAX_GRAM_WINDOWS:
            svm = OneClassSVM(kernel="precomputed", nu=self.nu).fit(rbf_kernel(windows))
        else:
            svm = OneClassSVM(gamma="auto", nu=self.nu, cache_size=2000).fit(windows)
        self.support, self.weights, self.offset = windows[svm.support_], svm.dual_coef_[0], svm.offset_[0]

    def errors(self, values: np.ndarray) -> np.ndarray:
        windows, chunk = self._project_windows(values), max(1, CHUNK_VALUES // max(self.support.shape))
        density = [
            rbf_kernel(windows[start : start + chunk].copy(), self.support) @ self.weights
            for start in range(0, len(windows), chunk)
        ]
        # Constant windows all lie on the boundary, where rounding must not determine the decision.
        return np.concatenate([np.zeros(self.warmup), np.concatenate(density) < self.offset * (1 - 1e-9)])

    def _project_windows(self, values: np.ndarray) -> np.ndarray:
        return self.flatten_windows(Projection(self.mean, self.scale, self.components)(values).astype(float))
