"""Recurrent layers with torch's weights and results, which use the compiled CPU kernel where it is faster."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmark.training.kernels.cells import CELL_LIMIT, GRU, LSTM, RELU_LSTM
from benchmark.training.kernels.matmul import AVX512
from benchmark.training.kernels.recurrence import Recurrence

State = tuple[Tensor, Tensor]


class Lstm(nn.LSTM):
    """As `nn.LSTM` on [time, batch, input], with states [batch, size]. `relu` replaces both tanh by ReLU."""

    def __init__(self, inputs: int, size: int, relu: bool = False) -> None:
        super().__init__(inputs, size)
        self.relu = relu

    def forward(  # type: ignore[override]
        self, inputs: Tensor, state: State | None = None, weights: Sequence[Tensor] = ()
    ) -> tuple[Tensor, State]:
        """Return the outputs and the final state. `weights`, if given, replace the layer's parameters in this call."""
        weights = weights or list(self.parameters())
        if _is_compilable(inputs) and (AVX512 or self.relu):
            return _run_compiled(RELU_LSTM if self.relu else LSTM, inputs, *weights, state=state)
        hidden, cell = state or inputs.new_zeros(2, inputs.shape[1], self.hidden_size)
        if self.relu:
            return _run_relu_lstm(inputs, hidden, cell, *weights)
        flat_weights = torch.cat([weight.flatten() for weight in weights]).split([weight.numel() for weight in weights])
        contiguous_weights = [flat.view_as(weight) for flat, weight in zip(flat_weights, weights)]  # as cuDNN requires
        outputs, hidden, cell = torch.lstm(
            inputs, (hidden[None], cell[None]), contiguous_weights, True, 1, 0.0, self.training, False, False
        )
        return outputs, (hidden[0], cell[0])


def _run_relu_lstm(inputs: Tensor, hidden: Tensor, cell: Tensor, *weights: Tensor) -> tuple[Tensor, State]:
    """Run an LSTM with ReLU activations step by step, since torch has no kernel for it."""
    outputs = []
    for gates in functional.linear(inputs, weights[0], weights[2] + weights[3]):
        input_gate, forget, candidate, output = gates.addmm(hidden, weights[1].T).chunk(4, 1)
        cell = (forget.sigmoid() * cell + input_gate.sigmoid() * candidate.relu()).clamp(max=CELL_LIMIT)
        hidden = output.sigmoid() * cell.relu()
        outputs.append(hidden)
    return torch.stack(outputs), (hidden, cell)


class BidirectionalLstm(nn.LSTM):
    """A bidirectional `nn.LSTM` that returns only its outputs, for inputs [time, batch, input]."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__(inputs, size, bidirectional=True)

    def forward(self, inputs: Tensor) -> Tensor:  # type: ignore[override]
        if not (_is_compilable(inputs) and AVX512):
            return super().forward(inputs)[0]
        forward_outputs, backward_outputs = (
            _run_compiled(LSTM, steps, *weights)[0]
            for steps, weights in zip((inputs, inputs.flip(0)), self.all_weights)
        )
        return torch.cat([forward_outputs, backward_outputs.flip(0)], -1)


class Gru(nn.GRU):
    """An `nn.GRU` that returns only its outputs, for inputs [time, batch, input]."""

    def forward(self, inputs: Tensor) -> Tensor:  # type: ignore[override]
        if not (_is_compilable(inputs) and AVX512):
            return super().forward(inputs)[0]
        return _run_compiled(GRU, inputs, *self.all_weights[0])[0]


def _is_compilable(inputs: Tensor) -> bool:
    return inputs.is_cpu and inputs.dtype == torch.float32


def _run_compiled(kind: int, inputs: Tensor, *weights: Tensor, state: State | None = None) -> tuple[Tensor, State]:
    input_weight, recurrent_weight, input_bias, bias = weights
    if inputs.stride(0) == 0:  # the input is constant over time, so its projection becomes a bias
        inputs, input_weight, input_bias = (
            inputs[..., :0],
            input_weight[:, :0],
            functional.linear(inputs[0], input_weight, input_bias),
        )
    start = torch.stack(state) if state else inputs.new_zeros(2, inputs.shape[1], recurrent_weight.shape[1])
    outputs, last = Recurrence.apply(
        kind, torch.is_grad_enabled(), inputs, start, input_weight, recurrent_weight, input_bias, bias
    )
    return outputs, last.unbind()
