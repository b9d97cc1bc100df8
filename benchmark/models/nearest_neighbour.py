"""Each channel's distance from its recent past to the most similar training window."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from benchmark.core.entity import TrainingData
from benchmark.core.exceptions import InputError
from benchmark.core.sequences import Sequences
from benchmark.models.closed_form import ChannelwiseModel

MIN_SQUARED_DISTANCE = 1e-6  # near 0 the square root would amplify rounding errors


@dataclass
class NearestNeighbour(ChannelwiseModel):
    """A channel's error is its root mean square distance from the nearest reference window.

    Attributes:
        memory: The reference windows of all channels together. Each channel keeps at least a quarter of this.
    """

    window: Annotated[int, Field(ge=2)] = 30
    memory: Annotated[int, Field(ge=8)] = 2048

    def fit(self, data: TrainingData, seed: int) -> None:
        self.starts = self.sample_starts(data, max(self.memory // 4, self.memory // len(data.scored)))
        if self.starts[-1] - self.starts[0] < 2 * self.window:
            raise InputError(f"too short: neighbours need {3 * self.window} rows to fit; use a shorter window")
        windows = self.center_channels(data.series.values).unfold(1, self.window, 1)[:, self.starts]
        # With the squared norms appended, one product gives the squared distances minus the query's squared norm.
        self.references = torch.cat([-2 * windows, windows.square().sum(2, keepdim=True)], 2).mT.contiguous().numpy()

    @property
    def values_per_window(self) -> int:
        return len(self.starts)

    def compute_window_errors(self, windows: Tensor, first_training_row: int | None) -> Tensor:
        distances = torch.nn.functional.pad(windows, (0, 1), value=1) @ torch.from_numpy(self.references)
        if first_training_row is not None:  # a training window may not match one that it overlaps
            rows = first_training_row + np.arange(windows.shape[1])
            candidates = slice(
                *np.searchsorted(self.starts, [first_training_row - self.window, rows[-1] + self.window])
            )
            overlaps = np.abs(rows[:, None] - self.starts[candidates]) < self.window
            distances[..., candidates].masked_fill_(torch.from_numpy(overlaps), torch.inf)
        nearest = distances.amin(2, keepdim=True) + windows.square().sum(2, keepdim=True)
        return (nearest.clamp_(min=0) / self.window + MIN_SQUARED_DISTANCE).sqrt_()

    def training_errors(self, data: TrainingData) -> Sequences:
        errors = data.all_rows.with_values(np.zeros((data.all_rows.rows, len(self.scored)), np.float32))
        for sequence_errors, values, first_training_row in zip(errors, data.all_rows, data.all_rows.bounds.tolist()):
            if len(values) >= self.window:
                sequence_errors[:] = self.errors(values, first_training_row)
        return errors
