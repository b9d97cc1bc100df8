"""The compiled recurrent layers against torch's own, or a plain loop."""

import os
import subprocess
import sys
from functools import partial

import pytest
import torch
from torch import nn

from benchmark.training import recurrent

SHAPES = [(1, 1, 1, 1), (3, 15, 33, 20), (25, 7, 70, 9), (40, 48, 139, 4), (5, 3, 24, 6), (8, 8, 64, 3)]


@pytest.fixture(autouse=True)
def enable_kernel(monkeypatch):
    monkeypatch.setattr(recurrent, "AVX512", True)  # the kernel is correct on any processor
    torch.manual_seed(0)


def run_reference_lstm(layer, inputs, state):
    if not layer.relu:
        outputs, (hidden, cell) = nn.LSTM.forward(layer, inputs, (state[0][None], state[1][None]))
        return outputs, (hidden[0], cell[0])
    (hidden, cell), outputs = state, []
    for step in inputs:
        gates = step @ layer.weight_ih_l0.T + hidden @ layer.weight_hh_l0.T + layer.bias_ih_l0 + layer.bias_hh_l0
        input_gate, forget, candidate, output = gates.chunk(4, 1)
        cell = forget.sigmoid() * cell + input_gate.sigmoid() * candidate.relu()
        hidden = output.sigmoid() * cell.relu()
        outputs.append(hidden)
    return torch.stack(outputs), (hidden, cell)


def assert_equal_with_gradients(compute_actual, compute_expected, leaves):
    """Both functions return lists of tensors, whose values and gradients must agree, also under no_grad."""
    actual, expected = compute_actual(), compute_expected()
    torch.testing.assert_close(actual, expected)
    output_gradients = [torch.randn_like(tensor) for tensor in actual]
    gradients = [torch.autograd.grad(tensor, leaves, output_gradients) for tensor in (actual, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
    with torch.no_grad():
        torch.testing.assert_close(compute_actual(), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["compiled", "through torch"])
@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize(("width", "size", "batch", "steps"), SHAPES)
def test_lstm_equals_reference(dtype, relu, width, size, batch, steps):
    layer = recurrent.Lstm(width, size, relu).to(dtype)
    shapes = (steps, batch, width), (batch, size), (batch, size)
    inputs, *state = leaves = [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]

    def compute_outputs(forward, used):
        outputs, last = forward(layer, inputs, state)
        return [outputs, *last][used]

    for used in slice(0, 3), slice(0, 1), slice(1, 2):
        sides = [partial(compute_outputs, forward, used) for forward in (recurrent.Lstm.forward, run_reference_lstm)]
        assert_equal_with_gradients(*sides, [*leaves, *layer.parameters()])


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize(("layer_class", "plain"), [(recurrent.Gru, nn.GRU), (recurrent.BidirectionalLstm, nn.LSTM)])
@pytest.mark.parametrize(("width", "size", "batch", "steps"), SHAPES)
def test_gru_and_bidirectional_lstm_equal_torch(constant, layer_class, plain, width, size, batch, steps):
    layer, values = layer_class(width, size), torch.randn(1 if constant else steps, batch, width, requires_grad=True)
    inputs = values.expand(steps, -1, -1)
    assert_equal_with_gradients(
        lambda: [layer(inputs)], lambda: [plain.forward(layer, inputs)[0]], [values, *layer.parameters()]
    )


@pytest.mark.parametrize("size", [3, 40])
def test_outputs_are_independent_of_batch_position(size):
    layer, window = recurrent.Gru(5, size), torch.randn(30, 1, 5)
    assert (layer(window.repeat(1, 76, 1)) == layer(window)).all()


def test_two_threads_give_one_threads_result_and_keep_torchs_count():
    code = """
import torch
from benchmark.training.recurrent import Lstm
layer, inputs, found = Lstm(3, 20, relu=True), torch.randn(5, 150, 3), []
for threads in 1, 2:
    torch.set_num_threads(threads)
    outputs = layer(inputs)[0]
    found.append([outputs, *torch.autograd.grad(outputs.sum(), list(layer.parameters()))])
    assert torch.get_num_threads() == threads
torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)
"""
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | {"NUMBA_NUM_THREADS": "3"})
