"""The base class of models that give one output per flattened window."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import PositiveInt

from benchmark.core.entity import TrainingData
from benchmark.models.base import Model
from benchmark.models.windows import list_window_starts, require_rows, split_windows


class FlatWindowModel(Model):
    """A model of flattened windows.

    Attributes:
        window: The rows in a window.
        stride: The rows between the starts of consecutive training windows.
    """

    window: PositiveInt
    stride: PositiveInt

    @property
    def warmup(self) -> int:
        return self.window - 1

    @property
    def per_channel(self) -> bool:
        return False

    def get_training_starts(self, data: TrainingData) -> np.ndarray:
        """Return the first rows of the windows to fit. The validation windows are left out to calibrate thresholds."""
        starts = list_window_starts(data.series, self.window, self.stride)
        return starts if data.with_validation else split_windows(data, starts, self.window, self.stride)[0]

    def flatten_windows(self, values: np.ndarray) -> np.ndarray:
        """Return a view of every window of `values`, [window, time × channel]."""
        require_rows(values, self.window)
        return sliding_window_view(values.ravel(), self.window * values.shape[1])[:: values.shape[1]]
