"""The local outlier factor (Breunig et al. 2000) of flattened windows, relative to the training windows."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor

from benchmark.core.entity import TrainingData
from benchmark.core.exceptions import InputError
from benchmark.core.settings import DATASET_STRIDE
from benchmark.models.flat_windows import FlatWindowModel
from benchmark.models.neighbor_search import DeviceModel, Exclusion, find_neighbors
from benchmark.models.windows import require_rows

MIN_REACHABILITY = 1e-10  # bounds the density of duplicate points, as in scikit-learn
CHUNK_WINDOWS = 2**15


@dataclass
class LocalOutlierFactor(FlatWindowModel, DeviceModel):
    """Equals scikit-learn's `LocalOutlierFactor(novelty=True)`, except in the choice among equidistant neighbours.

    Attributes:
        window: Number of consecutive rows that are flattened into one point.
        stride: Distance between training windows, in rows.
        n_neighbors: Number of nearest training points that define a local density.
    """

    output = "score"
    deterministic = True
    tiny: ClassVar[dict[str, Any]] = {"window": 2, "n_neighbors": 5}
    window: PositiveInt = 1
    stride: PositiveInt = DATASET_STRIDE
    n_neighbors: PositiveInt = 50

    def fit(self, data: TrainingData, seed: int) -> None:
        self.references = self.flatten_windows(data.series.values)[self.get_training_starts(data)]
        if len(self.references) < 2:
            raise InputError(f"too short: the model needs 2 training windows, and there is {len(self.references)}")
        references = self.to_tensor(self.references, torch.float64)
        own_indices = torch.arange(len(references), device=references.device)
        distances, indices = self._find_neighbors(references, references, Exclusion(own_indices, own_indices + 1))
        self.k_distances = distances.max(1)
        self.densities = self._compute_densities(distances, indices)

    def errors(self, values: np.ndarray) -> np.ndarray:
        require_rows(values, self.window)
        width = values.shape[1]
        windows = self.to_tensor(values, torch.float32).flatten().unfold(0, self.window * width, width)
        references, scores = self.to_tensor(self.references, torch.float64), [np.zeros(self.warmup)]
        for chunk in windows.split(CHUNK_WINDOWS):
            distances, indices = self._find_neighbors(chunk, references)
            scores.append(self.densities[indices].mean(1) / self._compute_densities(distances, indices))
        return np.concatenate(scores)

    def _find_neighbors(
        self, queries: Tensor, references: Tensor, exclusion: Exclusion | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        distances, indices = find_neighbors(queries, references, min(self.n_neighbors, len(references) - 1), exclusion)
        return distances.cpu().numpy(), indices.cpu().numpy()

    def _compute_densities(self, distances: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Return the local reachability density of each point from its neighbours' `distances` and `indices`."""
        return 1 / (np.maximum(distances, self.k_distances[indices]).mean(1) + MIN_REACHABILITY)
