"""Reverse windowing (Correia et al. 2024): from a network's outputs for overlapping windows to one error per row."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor

from benchmark.core.exceptions import InputError
from benchmark.models.neural import NeuralModel
from benchmark.models.windows import require_rows
from benchmark.training.network import Network
from benchmark.training.noise import Noise, RowNoise

type Reverse = Literal["first", "center", "last", "mean"]

CHUNK_ROWS = 65_536


class StepwiseNetwork(Network):
    """A network with outputs for every step of a window. A subclass implements `outputs` and `loss`."""

    def outputs(self, windows: Tensor, noise: Noise) -> Tensor:
        """Return the outputs [batch, time, feature] that reverse windowing merges."""
        raise NotImplementedError

    def score(self, values: Tensor, outputs: Tensor) -> Tensor:
        """Return the errors of `values` [..., channel] given their merged `outputs`: by default the outputs."""
        return outputs

    def forward(self, windows: Tensor, noise: Noise) -> Tensor:
        return self.score(windows[:, -1], self.outputs(windows, noise)[:, -1])


@dataclass(kw_only=True, eq=False)
class ReverseWindowModel(NeuralModel):
    """A model whose network is a `StepwiseNetwork`.

    Attributes:
        reverse: Which windows give a row its outputs: the one in which it is `first`, at the `center` or `last`, or
            the `mean` of all that contain it. Only `last` is causal.
        scoring_stride: With `mean` or `center`, the rows between the windows that are computed at inference.
    """

    inference_batch_size = 256
    reverse: Reverse = "last"
    scoring_stride: PositiveInt = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scoring_stride > 1 and self.reverse not in ("mean", "center"):
            raise InputError(f"scoring_stride={self.scoring_stride} needs reverse=mean or center, not {self.reverse}")

    @property
    def warmup(self) -> int:
        return {"last": self.window - 1, "center": self.window // 2}.get(self.reverse, 0)

    @property
    def lookahead(self) -> float:
        return self.window - 1 - self.warmup

    @property
    def streams(self) -> bool:
        return self.reverse == "last"

    @torch.inference_mode()
    def compute_errors_at(self, values: np.ndarray, first_row: int) -> np.ndarray:
        if self.reverse == "last":
            return super().compute_errors_at(values, first_row)
        require_rows(values, self.window)
        assert isinstance(self.network, StepwiseNetwork)
        series = torch.tensor(self.transform_inputs(values), dtype=torch.float32, device=self.torch_device)
        merged, errors = self._merge_outputs(self.network, series, first_row), np.empty(0)
        for start in range(self.warmup, len(series), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            chunk_errors = self.network.score(series[rows], merged[rows]).cpu().numpy()
            if start == self.warmup:
                errors = np.zeros((len(series), chunk_errors.shape[1]), np.float32)
            errors[rows] = chunk_errors
        return errors

    def _merge_outputs(self, network: StepwiseNetwork, series: Tensor, first_row: int) -> Tensor:
        """Return each row's mean output [time, feature] over the windows that `reverse` selects."""
        windows = series.unfold(0, self.window, 1).mT
        total, count = torch.empty(0), series.new_zeros(len(series), 1)
        for starts in self._iterate_start_batches(len(windows)):
            ends = range(first_row + starts.start + self.window - 1, first_row + starts.stop + self.window - 1)
            batch = windows[starts.start : starts.stop : starts.step]
            outputs = network.outputs(batch, RowNoise(self.seed, ends[:: starts.step]))
            if not len(total):
                total = series.new_zeros(len(series), outputs.shape[-1])
            uses_all_steps = self.reverse == "mean" or starts.start == len(windows) - 1
            for offset in range(self.warmup, self.window if uses_all_steps else self.warmup + starts.step):
                rows = slice(starts.start + offset, starts.stop + offset, starts.step)
                total[rows] += outputs[:, offset]
                count[rows] += 1
        return total.div_(count)

    def _iterate_start_batches(self, window_count: int) -> Iterator[range]:
        """Yield batches of the windows' first rows. The last window is its own batch, since no stride may skip it."""
        starts = range(0, window_count - 1, min(self.scoring_stride, self.window - self.warmup))
        for index in range(0, len(starts), self.inference_batch_size):
            batch = starts[index : index + self.inference_batch_size]
            yield range(batch[0], batch[-1] + 1, batch.step)
        yield range(window_count - 1, window_count)
