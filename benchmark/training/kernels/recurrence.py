"""The compiled forward and backward passes of a recurrent layer.

Each thread runs all time steps for one block of rows. Sequences are [time, row, feature], packed by `Layout`.
"""

from functools import cache
from itertools import pairwise
from math import prod
from typing import Any

import numba
import numpy as np
import torch
from numba import prange
from torch import Tensor

from benchmark.storage.compilation import compile_cached
from benchmark.training.kernels.cells import GRU, backward_cell, forward_cell
from benchmark.training.kernels.layout import Layout
from benchmark.training.kernels.matmul import TILE_ROWS, multiply_panels, pack_panels
from benchmark.training.kernels.vectors import (
    JIT_OPTIONS,
    LANES,
    NO_ALLOCATION_OPTIONS,
    allocate_aligned,
    load_vector,
    store_vector,
)

MAX_BLOCK_ROWS = 64  # so that a block's gates stay in one core's cache


class Recurrence(torch.autograd.Function):
    """Maps inputs, the initial state and torch's weights to the outputs and the final state [2, window, unit].

    The input bias may have one row per window. Arrays are handled in NumPy, whose call overhead is a fifth of torch's.
    """

    @staticmethod
    def forward(ctx: Any, kind: int, training: bool, *tensors: Tensor) -> tuple[Tensor, ...]:
        inputs, start, input_weight, recurrent_weight, *biases = (array.detach().numpy() for array in tensors)
        layout, steps = Layout(kind, *start.shape[1:]), len(inputs)
        offsets = allocate_aligned(layout.rows, 4 * layout.size)
        for side, bias in enumerate(biases):
            layout.add_bias(offsets, bias, side)
        states, tape = (
            _allocate_empty(1 + steps, layout.rows, layout.size),
            _allocate_empty(steps if training else 1, *offsets.shape),
        )
        memories = states if kind == GRU else _allocate_empty(1 + steps if training else 1, *states.shape[1:])
        memories[0], states[0] = layout.pack_states(tensors[1])[::-1]
        inputs, weights = (
            layout.pack_inputs(inputs),
            (layout.expand_weight(input_weight, 0), layout.expand_weight(recurrent_weight, 1)),
        )
        arrays = inputs, offsets, states, memories, tape, _allocate_empty(*offsets.shape)
        _run_blocks(
            _forward_block,
            _forward_parallel,
            kind,
            layout.rows,
            (*(pack_panels(array.T) for array in weights), *arrays),
        )
        ctx.saved = kind, layout, weights, inputs, states, memories, tape
        ctx.set_materialize_grads(False)
        last = np.stack([states[-1], memories[-1]])
        return layout.unpack_rows(states[1:], layout.units), layout.unpack_rows(last, layout.units)

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor | None, d_last: Tensor | None) -> Any:
        if ctx.saved is None:
            raise RuntimeError("backward was called twice, but this recurrent layer overwrites its saved activations")
        (kind, layout, (input_weight, recurrent_weight), inputs, states, memories, tape), ctx.saved = ctx.saved, None
        zeros, input_gradient_width = (
            np.zeros((2, *states.shape[1:]), np.float32),
            inputs.shape[2] * ctx.needs_input_grad[2],
        )
        d_hidden = zeros[:1].copy() if d_outputs is None else layout.pack_states(d_outputs)
        d_start = zeros if d_last is None else layout.pack_states(d_last).copy()
        d_inputs, d_offsets = (
            _allocate_empty(*inputs.shape[:2], input_gradient_width + -input_gradient_width % LANES),
            allocate_aligned(*tape.shape[1:]),
        )
        arrays = memories, tape, d_hidden, *d_start, d_offsets, d_inputs
        weights = pack_panels(input_weight[:, :input_gradient_width]), pack_panels(recurrent_weight)
        _run_blocks(_backward_block, _backward_parallel, kind, layout.rows, (*weights, *arrays))
        gradients = [
            layout.unpack_rows(d_inputs, input_gradient_width // layout.windows_per_row)
            if input_gradient_width
            else None
        ]
        gradients.append(layout.unpack_rows(d_start, layout.units))
        for side, source in enumerate([inputs, states[:-1, :, : recurrent_weight.shape[1]]]):
            values, d_gates = (
                torch.from_numpy(array).flatten(0, 1) for array in (source, tape[..., layout.get_gate_columns(side)])
            )
            gradients.append(layout.gather_gradient((values.T @ d_gates).numpy().T, side))
        # Autograd sums a gradient over the axes that its tensor lacks.
        return (
            None,
            None,
            *gradients,
            layout.gather_bias_gradient(d_offsets, 0),
            layout.gather_bias_gradient(d_offsets, 1),
        )


def _allocate_empty(*shape: int) -> np.ndarray:
    """Align to cache lines. NumPy requests huge pages, which avoids most of the page faults of torch.empty."""
    buffer = np.empty(prod(shape) + LANES, np.float32)
    return buffer[-(buffer.ctypes.data // 4) % LANES :][: prod(shape)].reshape(shape)


def _run_blocks(serial_kernel: Any, parallel_kernel: Any, kind: int, rows: int, arrays: tuple[np.ndarray, ...]) -> None:
    """Split `rows` into blocks of whole tiles, equally many for each of torch's threads, and run a kernel on each."""
    thread_count = min(torch.get_num_threads(), -(-rows // TILE_ROWS))
    block_count = -(-rows // (MAX_BLOCK_ROWS * thread_count)) * thread_count
    bounds = [*(block * rows // (block_count * TILE_ROWS) * TILE_ROWS for block in range(block_count)), rows]
    if thread_count > 1:
        numba.set_num_threads(min(thread_count, _get_max_threads()))
        parallel_kernel(kind, np.array(bounds), arrays)
        return
    for first, last in pairwise(bounds):  # without OpenMP, which a forked process cannot use
        serial_kernel(kind, first, last, arrays)


@cache
def _get_max_threads() -> int:
    """Return numba's thread limit. Starting its threads resets the OpenMP thread count that it shares with torch."""
    torch_threads, max_threads = torch.get_num_threads(), numba.get_num_threads()
    torch.set_num_threads(torch_threads)
    return max_threads


@compile_cached(parallel=True, **JIT_OPTIONS)
def _forward_parallel(kind: int, bounds: np.ndarray, arrays: tuple[np.ndarray, ...]) -> None:
    for block in prange(len(bounds) - 1):
        _forward_block(kind, bounds[block], bounds[block + 1], arrays)


@compile_cached(parallel=True, **JIT_OPTIONS)
def _backward_parallel(kind: int, bounds: np.ndarray, arrays: tuple[np.ndarray, ...]) -> None:
    for block in prange(len(bounds) - 1):
        _backward_block(kind, bounds[block], bounds[block + 1], arrays)


@compile_cached(**NO_ALLOCATION_OPTIONS)
def _forward_block(kind: int, first: int, last: int, arrays: tuple[np.ndarray, ...]) -> None:
    input_weight, recurrent_weight, inputs, offsets, states, memories, tape, scratch = arrays
    gates, size = scratch[first:last], states.shape[2]
    skipped = size if kind == GRU else 0
    for step in range(len(inputs)):
        for row in range(last - first):
            for column in range(0, 4 * size, LANES):
                store_vector(gates, row, column, load_vector(offsets, first + row, column))
        multiply_panels(inputs[step, first:last], input_weight, gates[:, : 4 * size - skipped], True)
        multiply_panels(
            states[step, first:last, : recurrent_weight.shape[1]], recurrent_weight, gates[:, skipped:], True
        )
        previous_memory, memory = (
            memories[step % len(memories), first:last],
            memories[(step + 1) % len(memories), first:last],
        )
        forward_cell(
            kind, gates, tape[step % len(tape), first:last], previous_memory, memory, states[step + 1, first:last]
        )


@compile_cached(**NO_ALLOCATION_OPTIONS)
def _backward_block(kind: int, first: int, last: int, arrays: tuple[np.ndarray, ...]) -> None:
    input_weight, recurrent_weight, memories, tape, d_outputs, d_state, d_memory, d_offsets, d_inputs = arrays
    carried, gate_width = (d_state[first:last], d_memory[first:last], d_offsets[first:last]), recurrent_weight.shape[1]
    for step in range(len(tape) - 1, -1, -1):
        gates, previous_memory, memory = (
            tape[step, first:last],
            memories[step, first:last],
            memories[step + 1, first:last],
        )
        backward_cell(kind, gates, previous_memory, memory, d_outputs[step % len(d_outputs), first:last], *carried)
        multiply_panels(gates[:, -gate_width:], recurrent_weight, carried[0], kind == GRU)
        multiply_panels(gates[:, :gate_width], input_weight, d_inputs[step, first:last], False)
