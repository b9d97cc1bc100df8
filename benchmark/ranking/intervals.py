"""Confidence intervals of a mean over entities and seeds, and of the paired difference of two such means.

Entities and seeds are crossed: every seed is run on every entity. Each is resampled separately. Both bootstrap
variances contain the entity-by-seed noise, so it is subtracted from that of the seeds. The interval is Student's t
with this standard error and Satterthwaite's degrees of freedom; a percentile interval is too narrow with few seeds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special, stats

from benchmark.ranking.statistics import ALPHA

RESAMPLE_COUNT = 9999
MAX_RESAMPLED_COUNT = 500  # for more values, the limit of infinitely many resamples is used, which needs no memory
POWER = 0.8
TIE_TOLERANCE = 1e-9  # smaller differences are rounding errors


@dataclass(frozen=True)
class Intervals:
    """One element per method. All but `mean` are NaN where there is no variation to estimate an error from."""

    mean: np.ndarray
    standard_error: np.ndarray
    degrees_of_freedom: np.ndarray

    @property
    def half_width(self) -> np.ndarray:
        return special.stdtrit(self.degrees_of_freedom, 1 - ALPHA / 2) * self.standard_error

    @property
    def p_value(self) -> np.ndarray:
        """The two-sided p-value of the hypothesis that the true mean is 0."""
        return 2 * special.stdtr(self.degrees_of_freedom, -np.abs(self.mean / self.standard_error))

    @property
    def detectable_difference(self) -> np.ndarray:
        """The smallest true mean whose interval excludes 0 with a probability of about POWER."""
        return self.half_width + special.stdtrit(self.degrees_of_freedom, POWER) * self.standard_error


@dataclass(frozen=True)
class Samples:
    """The results of several methods on the same entities, reduced to what their intervals need."""

    entity_means: np.ndarray  # [method, entity], averaged over seeds
    seed_variances: np.ndarray  # [method], the variance of the mean that is due to seeds alone
    seed_counts: np.ndarray  # [method]

    @classmethod
    def from_values(cls, values: Sequence[np.ndarray]) -> "Samples":
        """Reduce each method's finite values of shape [seed, entity]. The number of seeds can differ by method."""
        seed_counts = np.array([len(array) for array in values])
        entity_means, seed_variances = np.empty((len(values), values[0].shape[1])), np.empty(len(values))
        for seed_count in np.unique(seed_counts):
            indices = np.flatnonzero(seed_counts == seed_count)
            stacked = np.array([values[index] for index in indices.tolist()])
            entity_means[indices], seed_variances[indices] = stacked.mean(1), _estimate_seed_variance(stacked)
        return cls(entity_means, seed_variances, seed_counts)

    def estimate_means(self) -> Intervals:
        return _combine_variances(self.entity_means, [(self.seed_variances, self.seed_counts)])

    def estimate_differences(self, reference_index: int) -> Intervals:
        """Return each method minus the reference. Entities are paired, and seeds are treated as independent."""
        seed_terms = [
            (self.seed_variances, self.seed_counts),
            (self.seed_variances[reference_index], self.seed_counts[reference_index]),
        ]
        return _combine_variances(self.entity_means - self.entity_means[reference_index], seed_terms)


def compute_bootstrap_variance(values: np.ndarray) -> np.ndarray:
    """Return the bootstrap variance of the mean over the last axis, corrected by n / (n - 1) for its bias."""
    count = values.shape[-1]
    if count < 2:
        return np.zeros(values.shape[:-1])
    if count > MAX_RESAMPLED_COUNT:
        return values.var(-1, ddof=1) / count
    centered = values - values.mean(-1, keepdims=True)
    return (centered @ _draw_weight_covariance(count) * centered).sum(-1) * count / (count - 1)


@lru_cache(16)
def _draw_weight_covariance(count: int) -> np.ndarray:
    """A resample's mean is a weighted sum, so the covariance of the resamples' weights serves all arrays of a size."""
    rng = np.random.default_rng(0)
    return np.cov(stats.multinomial.rvs(count, np.full(count, 1 / count), RESAMPLE_COUNT, rng).T / count)


def _estimate_seed_variance(values: np.ndarray) -> np.ndarray:
    """`values` has shape [method, seed, entity]."""
    _, seed_count, entity_count = values.shape
    seed_means = values.mean(2, keepdims=True)
    residuals = values - seed_means - (values - seed_means).mean(1, keepdims=True)
    noise = np.square(residuals).sum((1, 2)) / max((seed_count - 1) * (entity_count - 1), 1)
    return np.maximum(compute_bootstrap_variance(seed_means[..., 0]) - noise / (seed_count * entity_count), 0)


def _combine_variances(entity_values: np.ndarray, seed_terms: list[tuple[np.ndarray, np.ndarray]]) -> Intervals:
    """Each of `seed_terms` is a variance and the number of seeds that it was estimated from."""
    terms = [(compute_bootstrap_variance(entity_values), np.array(entity_values.shape[1])), *seed_terms]
    variance = np.sum(np.broadcast_arrays(*(term for term, _ in terms)), 0)
    variance[variance < TIE_TOLERANCE**2] = np.nan
    degrees_of_freedom = variance**2 / sum(term**2 / np.maximum(count - 1, 1) for term, count in terms)
    return Intervals(entity_values.mean(1), np.sqrt(variance), degrees_of_freedom)
