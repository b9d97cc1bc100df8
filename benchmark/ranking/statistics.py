"""Friedman's test, and Hochberg's step-up comparison of the best method with the others (Demšar 2006)."""

from dataclasses import dataclass
from functools import lru_cache
from math import comb

import numpy as np
from scipy import stats

ALPHA = 0.05
FEW_BLOCKS = 5  # with fewer blocks, Friedman's test has little power
PERMUTATION_COUNT, MAX_PERMUTED_BLOCKS = 10_000, 50


def adjust_hochberg(p_values: np.ndarray, family_size: int = 0) -> np.ndarray:
    """Return adjusted p-values. If `family_size` exceeds their number, the family's other tests count as p = 1."""
    padded = np.pad(p_values, (0, max(0, family_size - len(p_values))), constant_values=1)
    order = np.argsort(-padded)
    adjusted = np.empty(len(padded))
    adjusted[order] = np.minimum.accumulate(padded[order] * np.arange(1, len(padded) + 1))
    return adjusted[: len(p_values)]


@dataclass(frozen=True)
class Comparison:
    """The mean ranks of several methods, and their tests."""

    block_count: int
    mean_ranks: np.ndarray
    statistic: float | None = None  # None with one block or one method
    p_value: float | None = None
    adjusted_p_values: np.ndarray | None = None  # against the best method, which has 1; None unless p_value < ALPHA

    @property
    def best_index(self) -> int:
        return int(self.mean_ranks.argmin())

    @property
    def is_worse(self) -> np.ndarray:
        """For each method, whether it is significantly worse than the best."""
        if self.adjusted_p_values is None:
            return np.zeros(len(self.mean_ranks), bool)
        return self.adjusted_p_values < ALPHA


def compare_ranks(values: np.ndarray, correct_for_selection: bool = True, is_exchangeable: bool = True) -> Comparison:
    """Rank the methods within each block, the highest value first, and test the mean ranks.

    Args:
        values: Shape [block, method].
        correct_for_selection: Make all pairs the family of Hochberg's procedure, since the best method is selected
            from the same data.
        is_exchangeable: False if methods share a component, such as a model. They are then correlated, which violates
            an assumption of Friedman's test.
    """
    block_count, method_count = values.shape
    ranks = stats.rankdata(-values, axis=1)
    mean_ranks, center = ranks.mean(0), (method_count + 1) / 2
    if block_count < 2 or method_count < 2:
        return Comparison(block_count, mean_ranks)
    total_squares = np.square(ranks - center).sum()  # smaller with ties, which corrects the statistic for them
    method_squares = (method_count - 1) * block_count**2 * np.square(mean_ranks - center).sum()
    statistic = float(method_squares / total_squares) if total_squares else 0.0
    p_value = float(stats.chi2.sf(statistic, method_count - 1))
    if p_value < ALPHA and not is_exchangeable:
        p_value = max(p_value, _estimate_reversal_p_value(ranks - center))
    elif p_value < ALPHA and block_count <= MAX_PERMUTED_BLOCKS:
        p_value = max(p_value, _estimate_permutation_p_value(ranks))
    if p_value >= ALPHA:
        return Comparison(block_count, mean_ranks, statistic, p_value)
    z_scores = (mean_ranks - mean_ranks.min()) / np.sqrt(method_count * (method_count + 1) / (6 * block_count))
    is_other, adjusted = np.arange(method_count) != mean_ranks.argmin(), np.ones(method_count)
    family_size = comb(method_count, 2) if correct_for_selection else 0
    adjusted[is_other] = adjust_hochberg(2 * stats.norm.sf(z_scores[is_other]), family_size)
    return Comparison(block_count, mean_ranks, statistic, p_value, adjusted)


def compute_signed_rank_tests(values: np.ndarray) -> tuple[int, np.ndarray]:
    """Return the index of the column with the highest mean, and each column's unadjusted p-value against it."""
    best_index = int(values.mean(0).argmax())
    samples = [column[column != 0] for column in (values - values[:, best_index, None]).T]
    # SciPy selects its method by the sample size and the presence of ties, so samples equal in both share one call.
    batches: dict[tuple[int, bool], list[int]] = {}
    for index, sample in enumerate(samples):
        if len(sample):
            batches.setdefault((len(sample), len(np.unique(np.abs(sample))) < len(sample)), []).append(index)
    p_values = np.ones(len(samples))
    for indices in batches.values():
        p_values[indices] = stats.wilcoxon([samples[index] for index in indices], axis=1).pvalue
    return best_index, p_values


def _estimate_permutation_p_value(ranks: np.ndarray) -> float:
    """The chi-squared approximation rejects too often with few blocks: 12.5% for two equal methods on four."""
    rank_sums = sum(block[indices] for block, indices in zip(ranks, _draw_permutations(*ranks.shape)))
    return float(np.mean(np.square(rank_sums).sum(1) >= np.square(ranks.sum(0)).sum()))


@lru_cache(4)
def _draw_permutations(block_count: int, method_count: int) -> list[np.ndarray]:
    rng, indices = np.random.default_rng(0), np.tile(np.arange(method_count, dtype=np.int16), (PERMUTATION_COUNT, 1))
    return [rng.permuted(indices, axis=1) for _ in range(block_count)]


def _estimate_reversal_p_value(centered_ranks: np.ndarray) -> float:
    """Reverse whole blocks at random, which keeps any correlation between methods. It needs six blocks to reject."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (PERMUTATION_COUNT, len(centered_ranks)))
    products = centered_ranks @ centered_ranks.T
    return float(np.mean((signs @ products * signs).sum(1) >= products.sum()))
