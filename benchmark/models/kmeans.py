"""k-means on windows of all channels (Yairi et al. 2001)."""

import warnings
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field, PositiveInt
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from benchmark.core.entity import TrainingData
from benchmark.models.closed_form import ChannelwiseModel

MAX_WINDOWS = 10_000


@dataclass
class WindowKMeans(ChannelwiseModel):
    """A channel's error is its root mean square distance from the nearest centre.

    Attributes:
        clusters: The number of cluster centres.
    """

    deterministic = False
    tiny: ClassVar[dict[str, Any]] = {"window": 8}
    window: Annotated[int, Field(ge=2)] = 30
    clusters: PositiveInt = 20

    def fit(self, data: TrainingData, seed: int) -> None:
        starts = self.sample_starts(data, MAX_WINDOWS)
        windows = (
            self.center_channels(data.series.values)
            .unfold(1, self.window, 1)[:, starts]
            .transpose(0, 1)
            .flatten(1)
            .numpy()
        )
        distinct_count = len({window.tobytes() for window in windows})
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # near-equal windows share a centre
            self.centres = KMeans(min(self.clusters, distinct_count), random_state=seed).fit(windows).cluster_centers_

    def compute_window_errors(self, windows: Tensor, first_training_row: int | None) -> Tensor:
        flat, centres = windows.transpose(0, 1).flatten(1), torch.from_numpy(self.centres)
        nearest = centres[torch.cdist(flat.double(), centres.double()).argmin(1)]
        return (flat - nearest).unflatten(1, (-1, self.window)).square_().mean(2).sqrt_().T[..., None]
