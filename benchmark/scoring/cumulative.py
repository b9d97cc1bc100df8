"""Gauss-C: each error under a Gaussian fitted to all the errors up to it."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from benchmark.core.settings import DATASET_KERNEL_SIGMA
from benchmark.scoring.base import KernelSigma, Scoring, compute_neg_log_survival
from benchmark.scoring.kernel import IDENTITY, Kernel
from benchmark.storage.arrays import Arrays
from benchmark.storage.compilation import compile_cached


@compile_cached(error_model="numpy")
def _update_moments(errors: np.ndarray, moments: np.ndarray, floor: float, z: np.ndarray) -> None:
    """Welford's update of `moments`: the count, the mean and the sum of squared deviations. `z` may have no rows."""
    for t in range(len(errors)):
        for c in range(errors.shape[1]):
            moments[0, c] += 1
            delta = errors[t, c] - moments[1, c]
            moments[1, c] += delta / moments[0, c]
            centered = errors[t, c] - moments[1, c]
            moments[2, c] += delta * centered
            if len(z):
                z[t, c] = centered / max(np.sqrt(moments[2, c] / moments[0, c]), floor)


@dataclass(frozen=True)
class CumulativeGaussian(Scoring):
    """Gauss-D with an unbounded window and the causal kernel. Its state is three numbers a column.

    Attributes:
        floor: The lowest standard deviation.
        sigma: The smoothing kernel's standard deviation in rows, or None for no smoothing.
    """

    is_gaussian = is_adaptive = True
    floor: Annotated[float, Field(ge=1e-12)] = 1e-3
    sigma: KernelSigma | None = DATASET_KERNEL_SIGMA

    def fit(self, errors: np.ndarray) -> Arrays:
        moments = np.zeros((3, errors.shape[1]))
        _update_moments(np.ascontiguousarray(errors), moments, self.floor, np.empty((0, 0)))
        return {"moments": moments}

    def transform(self, errors: np.ndarray, state: Arrays) -> np.ndarray:
        z = np.empty(errors.shape)
        _update_moments(np.ascontiguousarray(errors), state["moments"], self.floor, z)
        return compute_neg_log_survival(z)

    @property
    def kernel(self) -> Kernel:
        return IDENTITY if self.sigma is None else Kernel.from_sigma(self.sigma, causal=True)

    @property
    def unsmoothed(self) -> Scoring:
        return replace(self, sigma=None)
