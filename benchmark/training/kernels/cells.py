"""The elementwise part of one LSTM or GRU time step, forward and backward.

Arrays have one row per window. `gates` has four column blocks of the hidden size. For an LSTM they are input, forget,
candidate and output; for a GRU, the candidate's input term, reset, update and the candidate's recurrent term.
A name with the prefix `d_` is the gradient of the loss with respect to that value.
"""

from typing import Any

import numpy as np

from benchmark.storage.compilation import compile_cached
from benchmark.training.kernels.vectors import (
    LANES,
    NO_ALLOCATION_OPTIONS,
    compute_sigmoid,
    compute_tanh,
    load_vector,
    select_if_less,
    store_vector,
)

LSTM, RELU_LSTM, GRU = range(3)
CELL_LIMIT = 1e4  # a ReLU cell is unbounded, and would overflow on inputs far outside the training range
MIN_GRADIENT = 1e-20  # smaller gradients become 0, since arithmetic on subnormal numbers is slow


@compile_cached(**NO_ALLOCATION_OPTIONS)
def forward_cell(
    kind: int, gates: np.ndarray, tape: np.ndarray, previous_memory: np.ndarray, memory: np.ndarray, state: np.ndarray
) -> None:
    """Write `memory` and `state`, and store the activated gates in `tape`. A GRU's memory is its state."""
    size = state.shape[1]
    for row in range(len(state)):
        for unit in range(0, size, LANES):
            first, second, third, fourth = _load_gates(gates, row, unit, size)
            if kind == GRU:
                reset, update = compute_sigmoid(second), compute_sigmoid(third)
                candidate = compute_tanh(first + reset * fourth)
                new_memory = hidden = candidate + update * (load_vector(previous_memory, row, unit) - candidate)
                activated = candidate, reset, update, fourth
            else:
                input_gate, forget, candidate, output = activated = (
                    compute_sigmoid(first),
                    compute_sigmoid(second),
                    _apply_activation(third, kind),
                    compute_sigmoid(fourth),
                )
                new_memory = forget * load_vector(previous_memory, row, unit) + input_gate * candidate
                new_memory = select_if_less(CELL_LIMIT, new_memory, CELL_LIMIT, new_memory)
                hidden = output * _apply_activation(new_memory, kind)
                store_vector(memory, row, unit, new_memory)
            store_vector(state, row, unit, hidden)
            for block in range(4):
                store_vector(tape, row, block * size + unit, activated[block])


@compile_cached(**NO_ALLOCATION_OPTIONS)
def backward_cell(
    kind: int,
    tape: np.ndarray,
    previous_memory: np.ndarray,
    memory: np.ndarray,
    d_output: np.ndarray,
    d_state: np.ndarray,
    d_memory: np.ndarray,
    d_offsets: np.ndarray,
) -> None:
    """Overwrite `tape` with the gates' gradients, and add those to `d_offsets`.

    `d_state` and `d_memory` are propagated to the previous step, except for the term through the recurrent weights.
    """
    size = d_state.shape[1]
    for row in range(len(d_state)):
        for unit in range(0, size, LANES):
            d_hidden = _flush_to_zero(load_vector(d_state, row, unit) + load_vector(d_output, row, unit))
            if kind == GRU:
                candidate, reset, update, recurrent = _load_gates(tape, row, unit, size)
                d_candidate = d_hidden * (1 - update) * (1 - candidate * candidate)
                d_update = d_hidden * (load_vector(previous_memory, row, unit) - candidate) * update * (1 - update)
                d_gates = d_candidate, d_candidate * recurrent * reset * (1 - reset), d_update, d_candidate * reset
                store_vector(d_state, row, unit, d_hidden * update)
            else:
                input_gate, forget, candidate, output = _load_gates(tape, row, unit, size)
                hidden = _apply_activation(load_vector(memory, row, unit), kind)
                d_new_memory = _flush_to_zero(
                    load_vector(d_memory, row, unit) + d_hidden * output * _compute_derivative(hidden, kind)
                )
                d_gates = (
                    d_new_memory * candidate * input_gate * (1 - input_gate),
                    d_new_memory * load_vector(previous_memory, row, unit) * forget * (1 - forget),
                    d_new_memory * input_gate * _compute_derivative(candidate, kind),
                    d_hidden * hidden * output * (1 - output),
                )
                store_vector(d_memory, row, unit, d_new_memory * forget)
            for block in range(4):
                column = block * size + unit
                store_vector(tape, row, column, d_gates[block])
                store_vector(d_offsets, row, column, load_vector(d_offsets, row, column) + d_gates[block])


@compile_cached(inline="always", **NO_ALLOCATION_OPTIONS)
def _load_gates(gates: np.ndarray, row: int, unit: int, size: int) -> Any:
    first, second = load_vector(gates, row, unit), load_vector(gates, row, size + unit)
    return first, second, load_vector(gates, row, 2 * size + unit), load_vector(gates, row, 3 * size + unit)


@compile_cached(**NO_ALLOCATION_OPTIONS)
def _apply_activation(value: Any, kind: int) -> Any:
    return select_if_less(value, 0, 0, value) if kind == RELU_LSTM else compute_tanh(value)


@compile_cached(**NO_ALLOCATION_OPTIONS)
def _compute_derivative(activated: Any, kind: int) -> Any:
    return select_if_less(0, activated, 1, 0) if kind == RELU_LSTM else 1 - activated * activated


@compile_cached(**NO_ALLOCATION_OPTIONS)
def _flush_to_zero(value: Any) -> Any:
    return select_if_less(-MIN_GRADIENT, value, select_if_less(value, MIN_GRADIENT, 0, value), value)
