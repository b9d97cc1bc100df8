"""An isolation forest (Liu et al. 2008) on flattened windows, stored as arrays."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, PositiveInt
from sklearn.tree import ExtraTreeRegressor

from benchmark.core.entity import TrainingData
from benchmark.core.exceptions import InputError
from benchmark.core.settings import DATASET_STRIDE, DATASET_WINDOW
from benchmark.models.flat_windows import FlatWindowModel
from benchmark.storage.arrays import Arrays
from benchmark.storage.compilation import compile_cached


@dataclass
class IsolationForest(FlatWindowModel):
    """Each tree is a complete binary tree in which node i has the children 2i + 1 and 2i + 2.

    Attributes:
        window: Number of consecutive rows that are flattened into one sample.
        stride: Distance between training windows, in rows.
        n_estimators: Number of trees.
        max_samples: Number of training windows that each tree is built from.
        max_features: Fraction of a window's values that each tree may split on.
        centered: Whether a window's score goes to its middle row, as in TSB-AD, instead of its last. That looks ahead.
    """

    output = "score"
    tiny: ClassVar[dict[str, Any]] = {"window": 4, "n_estimators": 10}
    window: PositiveInt = DATASET_WINDOW
    stride: PositiveInt = DATASET_STRIDE
    n_estimators: PositiveInt = 25
    max_samples: Annotated[int, Field(ge=2, le=2**16)] = 256
    max_features: Annotated[float, Field(gt=0, le=1)] = 0.8
    centered: bool = False

    @property
    def lookahead(self) -> int:
        return (self.window - 1) // 2 if self.centered else 0

    @property
    def warmup(self) -> int:
        return self.window - 1 - self.lookahead

    def fit(self, data: TrainingData, seed: int) -> None:
        rng, starts = np.random.default_rng(seed), self.get_training_starts(data)
        windows, sample_count = self.flatten_windows(data.series.values), min(self.max_samples, len(starts))
        depth, feature_count = math.ceil(math.log2(max(sample_count, 2))), windows.shape[1]
        trees = []
        for _ in range(self.n_estimators):
            features = rng.choice(feature_count, max(1, int(self.max_features * feature_count)), replace=False)
            samples = windows[rng.choice(starts, sample_count, replace=False)].take(features, 1)
            # As in scikit-learn's forest, one random split a node and random targets make a regression tree isolate.
            tree = ExtraTreeRegressor(max_features=1, max_depth=depth, random_state=int(rng.integers(2**31)))
            trees.append(flatten_tree(tree.fit(samples, rng.random(sample_count)).tree_, features, depth))
        self.features, self.thresholds, path_lengths = map(np.stack, zip(*trees))
        self.path_lengths = path_lengths / compute_average_path_length(np.array(max(sample_count, 2)))

    def errors(self, values: np.ndarray) -> np.ndarray:
        windows = self.flatten_windows(np.asarray(values, np.float32))
        if self.features.max() >= windows.shape[1]:  # the compiled loop does not check indices
            raise InputError(f"the forest was fitted on more than the {values.shape[1]} channels of this input")
        scores = 2 ** -_compute_mean_path_lengths(windows, self.features, self.thresholds, self.path_lengths)
        return np.concatenate([np.zeros(self.warmup), scores, np.full(self.lookahead, scores[-1])])

    def load_state(self, state: Arrays) -> None:
        super().load_state(state)
        tree_count, leaf_count = self.path_lengths.shape
        is_complete = leaf_count.bit_count() == 1 and self.features.shape == (tree_count, leaf_count - 1)
        if not is_complete or self.thresholds.shape != self.features.shape or self.features.min() < 0:
            raise InputError("the stored isolation forest is corrupt: its arrays do not form complete binary trees")


def compute_average_path_length(sample_counts: np.ndarray) -> np.ndarray:
    """Return the expected depth at which one of `sample_counts` points is isolated: c(n) of Liu et al."""
    harmonic_numbers = np.log(np.maximum(sample_counts - 1, 1)) + np.euler_gamma
    return np.where(
        sample_counts > 2, 2 * harmonic_numbers - 2 * (sample_counts - 1) / sample_counts, sample_counts - 1
    )


def flatten_tree(tree: Any, features: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the split features and thresholds [2^depth - 1] and the leaves' path lengths [2^depth] of a `Tree`.

    A leaf above `depth` is repeated below itself. `features` maps the tree's feature indices to a window's.
    """
    children = np.stack([tree.children_left, tree.children_right], 1)
    children = np.where(children < 0, np.arange(tree.node_count)[:, None], children)
    levels = [np.zeros(1, int)]
    for _ in range(depth):
        levels.append(children[levels[-1]].ravel())
    splits, leaves = np.concatenate(levels[:-1]), levels[-1]
    path_lengths = tree.compute_node_depths() - 1 + compute_average_path_length(tree.n_node_samples)
    return features[tree.feature[splits].clip(0)], tree.threshold[splits], path_lengths[leaves]


@compile_cached(nogil=True)
def _compute_mean_path_lengths(
    windows: np.ndarray, features: np.ndarray, thresholds: np.ndarray, path_lengths: np.ndarray
) -> np.ndarray:
    tree_count, split_count = features.shape
    totals = np.zeros(len(windows))
    for index in range(len(windows)):
        for tree in range(tree_count):
            node = 0
            while node < split_count:
                node = 2 * node + 1 + (windows[index, features[tree, node]] > thresholds[tree, node])
            totals[index] += path_lengths[tree, node - split_count]
    return totals / tree_count
