"""Conversion between torch's layout of recurrent weights and states and the compiled kernel's."""

from math import gcd

import numpy as np
import torch
from torch import Tensor

from benchmark.training.kernels.cells import GRU
from benchmark.training.kernels.vectors import LANES


class Layout:
    """Pads states to a multiple of LANES, and packs narrow states of several windows into one row.

    Packed windows form one layer with block-diagonal weights. `side` is 0 for the input weights, which feed the first
    columns of the gates, and 1 for the recurrent weights, which feed the last.
    """

    def __init__(self, kind: int, batch: int, units: int) -> None:
        self.windows_per_row = gcd(batch, 2 ** (max(LANES // units, 1).bit_length() - 1))
        self.rows, self.units, self.size = batch // self.windows_per_row, units, units + -units % LANES
        blocks = np.array([[1, 2, 0], [0, 1, 2]] if kind == GRU else [[0, 1, 2, 3]] * 2)
        self.columns, self.slots = blocks.shape[1] * self.size, np.arange(self.windows_per_row)[:, None]
        first = (blocks[..., None] * self.size + np.arange(units)).reshape(2, 1, -1)
        self.column_indices = first + self.slots * units  # [side, window, torch's gate]

    def get_gate_columns(self, side: int) -> slice:
        return slice(-self.columns, None) if side else slice(self.columns)

    def expand_weight(self, weight: np.ndarray, side: int) -> np.ndarray:
        expanded = np.zeros((self.columns, self.windows_per_row, weight.shape[1]), np.float32)
        expanded[self.column_indices[side], self.slots] = weight
        return expanded.reshape(self.columns, -1)

    def gather_gradient(self, gradient: np.ndarray, side: int) -> Tensor:
        """Return the gradient of torch's weight matrix: the adjoint of `expand_weight`."""
        blocks = gradient.reshape(self.columns, self.windows_per_row, -1)[self.column_indices[side], self.slots]
        return torch.from_numpy(blocks.sum(0) if self.windows_per_row > 1 else blocks[0])

    def add_bias(self, offsets: np.ndarray, bias: np.ndarray, side: int) -> None:
        packed_bias = bias.reshape(self.rows, self.windows_per_row, -1) if bias.ndim > 1 else bias
        offsets[:, self.get_gate_columns(side)][:, self.column_indices[side]] += packed_bias

    def gather_bias_gradient(self, d_offsets: np.ndarray, side: int) -> Tensor:
        """Return the bias gradient of each window, [window, torch's gate]."""
        return torch.from_numpy(d_offsets[:, self.get_gate_columns(side)].take(self.column_indices[side], 1)).flatten(
            0, 1
        )

    def pack_inputs(self, values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(values).reshape(len(values), self.rows, -1)

    def pack_states(self, states: Tensor) -> np.ndarray:
        rows, padding = (
            states.detach().reshape(len(states), self.rows, -1),
            self.size - self.windows_per_row * self.units,
        )
        return (torch.constant_pad_nd(rows, (0, padding)) if padding else rows).contiguous().numpy()

    def unpack_rows(self, rows: np.ndarray, width: int) -> Tensor:
        return torch.from_numpy(rows[..., : self.windows_per_row * width].reshape(len(rows), -1, width))
