"""The base class of closed-form models whose inputs are windows of the scored channels."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from benchmark.core.entity import TrainingData
from benchmark.core.settings import DATASET_WINDOW
from benchmark.models.base import Model
from benchmark.models.windows import list_window_starts, require_rows

CHUNK_VALUES = 2**20


@dataclass
class ChannelwiseModel(Model):
    """A subclass calls `sample_starts` in `fit`, and implements `compute_window_errors`.

    Attributes:
        window: The rows in a window.
    """

    deterministic = True
    tiny: ClassVar[dict[str, Any]] = {"window": 20}
    window: Annotated[int, Field(ge=2)] = DATASET_WINDOW

    @property
    def warmup(self) -> int:
        return self.window - 1

    @abstractmethod
    def compute_window_errors(self, windows: Tensor, first_training_row: int | None) -> Tensor:
        """Return the errors [channel, batch, errors_per_channel] of the last steps of `windows` [channel, batch, time].

        `first_training_row` is the first window's start in the training data, or None for test data.
        """

    def sample_starts(self, data: TrainingData, max_count: int) -> np.ndarray:
        """Fit the channel means, and return the first rows of at most `max_count` evenly spaced training windows."""
        self.scored = np.array(data.scored)
        self.centre = data.series.values.mean(0, dtype=float)[self.scored].astype(np.float32)
        starts = list_window_starts(data.series, self.window, 1)
        return starts[np.unique(np.linspace(0, len(starts) - 1, max_count).astype(int))]

    def center_channels(self, values: np.ndarray) -> Tensor:
        """Return the scored channels of `values` minus their training means, [channel, time]."""
        return torch.from_numpy(np.ascontiguousarray((values[:, self.scored] - self.centre).T, np.float32))

    def errors(self, values: np.ndarray, first_training_row: int | None = None) -> np.ndarray:
        require_rows(values, self.window)
        windows = self.center_channels(values).unfold(1, self.window, 1)
        batch_size = max(16, CHUNK_VALUES // (len(windows) * self.values_per_window))
        errors = torch.zeros(len(values), len(windows), self.errors_per_channel)
        for start in range(0, windows.shape[1], batch_size):
            chunk_errors = self.compute_window_errors(
                windows[:, start : start + batch_size],
                None if first_training_row is None else first_training_row + start,
            )
            errors[self.warmup + start :][:batch_size] = chunk_errors.transpose(0, 1)
        return errors.flatten(1).numpy()

    @property
    def values_per_window(self) -> int:
        """The intermediate values per window and channel, which limit the inference batch size."""
        return self.window
