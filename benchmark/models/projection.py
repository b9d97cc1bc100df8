"""Projection onto principal components, shared by the models that reduce their input first."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA

CHUNK_ROWS = 16_384


@dataclass(frozen=True)
class Projection:
    """Maps values [time, channel] to `(values - mean) / scale @ components.T`."""

    mean: np.ndarray
    scale: np.ndarray
    components: np.ndarray  # [component, channel]

    @classmethod
    def fit(cls, values: np.ndarray, variance: float, standardise: bool) -> "Projection":
        """Return the fewest components that explain more than `variance` (0 to 1). They ignore constant channels."""
        is_constant = values.min(0) == values.max(0)
        mean = np.where(is_constant, values[0], values.mean(0, dtype=float))
        scale = np.where(is_constant, 1, values.std(0, dtype=float)) if standardise else np.ones(len(mean))
        if is_constant.all():
            return cls(mean, scale, np.zeros((1, len(mean))))
        centred = values[:, ~is_constant] - mean[~is_constant]
        centred /= scale[~is_constant]
        varying_components = PCA(variance, svd_solver="covariance_eigh").fit(centred).components_
        components = np.zeros((len(varying_components), len(mean)))
        components[:, ~is_constant] = varying_components
        return cls(mean, scale, components)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [(chunk @ self.components.T).astype(np.float32) for chunk in self._standardize_chunks(values)]
        )

    def compute_squared_residuals(self, values: np.ndarray) -> np.ndarray:
        """Return the squared reconstruction errors [time, channel], in units of `scale`."""
        residual_matrix = np.eye(len(self.mean)) - self.components.T @ self.components
        return np.concatenate(
            [np.square(chunk @ residual_matrix).astype(np.float32) for chunk in self._standardize_chunks(values)]
        )

    def _standardize_chunks(self, values: np.ndarray) -> Iterator[np.ndarray]:
        for start in range(0, len(values), CHUNK_ROWS):
            yield (values[start : start + CHUNK_ROWS] - self.mean) / self.scale
