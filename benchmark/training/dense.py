"""Stackable dense layers.

In a small network autograd's overhead exceeds the matrix products, so a whole perceptron is one node of its graph.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from llvmlite.binding import get_host_cpu_name
from torch import Tensor, nn

from benchmark.training.kernels.matmul import AVX512

# torch's default BLAS leaves AVX-512 unused on AMD processors, where oneDNN is twice as fast. Elsewhere it is not.
USE_ONEDNN = torch.backends.mkldnn.is_available() and AVX512 and get_host_cpu_name().startswith("znver")
MIN_ONEDNN_OPERATIONS = 2**20  # multiply-adds
MINUS_ONE = torch.tensor(-1.0)


def _compute_affine(a: Tensor, b: Tensor, bias: Tensor | None = None, tanh: bool = False) -> Tensor:
    """Return a @ b + bias, followed by tanh if `tanh` is set."""
    # On the CPU sigmoid can be ten times as fast as tanh, and tanh(x) = 2 sigmoid(2x) - 1. One row gains nothing.
    gain = 2 if tanh and a.is_cpu and a.shape[-2] > 1 else 1
    if (
        a.dim() == 2
        and USE_ONEDNN
        and a.is_cpu
        and a.dtype == torch.float32
        and len(a) * b.numel() >= MIN_ONEDNN_OPERATIONS
    ):
        if bias is None and not a.is_contiguous() and len(a) > b.shape[1] < 64:
            return _compute_affine(b.T, a.T).T  # the first factor is copied, so it should be the smaller one
        return torch.ops.mkldnn._linear_pointwise(a, b.T, bias, "tanh" if tanh else "none", [], "")
    if bias is None:
        return a @ b
    out = (torch.addmm if a.dim() == 2 else torch.baddbmm)(bias.unsqueeze(-2), a, b, beta=gain, alpha=gain)
    if gain == 2:
        return torch.add(MINUS_ONE, out.sigmoid_(), alpha=2, out=out)
    return out.tanh_() if tanh else out


def _compute_activations(inputs: Tensor, tanh: Sequence[bool], parameters: Sequence[Tensor]) -> list[Tensor]:
    values = [inputs]
    for weight, bias, has_tanh in zip(parameters[::2], parameters[1::2], tanh):
        values.append(_compute_affine(values[-1], weight, bias, has_tanh))
    return values


class _DenseLayers(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, tanh: Sequence[bool], *parameters: Tensor) -> Tensor:
        values, ctx.tanh = _compute_activations(inputs, tanh, parameters), tanh
        ctx.save_for_backward(*values, *parameters[::2])
        return values[-1]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        depth, saved = len(ctx.tanh), ctx.saved_tensors
        values, weights = saved[: depth + 1], saved[depth + 1 :]
        gradients: list[Any] = [None] * 2 * depth
        for layer in reversed(range(depth)):
            if ctx.tanh[layer]:
                gradient = torch.ops.aten.tanh_backward.default(gradient, values[layer + 1])
            if ctx.needs_input_grad[2]:
                gradients[2 * layer : 2 * layer + 2] = _compute_affine(values[layer].mT, gradient), gradient.sum(-2)
            if layer or ctx.needs_input_grad[0]:
                gradient = _compute_affine(gradient, weights[layer].mT)
        return gradient if ctx.needs_input_grad[0] else None, None, *gradients


def apply_dense_layers(inputs: Tensor, parameters: Sequence[Tensor], tanh: Sequence[bool] = (False,)) -> Tensor:
    """Apply layers to the last axis. `parameters` alternates weights [(model,) in, out] and biases [(model,) out]."""
    axes = parameters[0].dim()
    if inputs.dim() != axes:
        return apply_dense_layers(inputs.flatten(axes - 2, -2), parameters, tanh).view(*inputs.shape[:-1], -1)
    if torch.is_grad_enabled():
        return _DenseLayers.apply(inputs, tanh, *parameters)
    return _compute_activations(inputs, tanh, parameters)[-1]


class Linear(nn.Linear):
    """A stackable `nn.Linear`. With stacked weights its inputs are [model, ..., input]."""

    def forward(self, inputs: Tensor) -> Tensor:  # type: ignore[override]
        if self.weight.dim() == 2:
            return super().forward(inputs)
        outputs = torch.baddbmm(self.bias[:, None], inputs.flatten(1, -2), self.weight.mT)
        return outputs.view(*inputs.shape[:-1], -1)


class Perceptron(nn.Module):
    """Stackable linear layers of `widths`, initialized as in torch. Tanh follows each layer not indexed by `linear`."""

    def __init__(self, widths: Sequence[int], linear: Sequence[int] = (-1,)) -> None:
        super().__init__()
        self.tanh = [True] * (len(widths) - 1)
        for index in linear:
            self.tanh[index] = False
        for index, (inputs, outputs) in enumerate(pairwise(widths)):
            layer = nn.Linear(inputs, outputs)
            self.register_parameter(f"weight{index}", nn.Parameter(layer.weight.data.T.contiguous()))
            self.register_parameter(f"bias{index}", layer.bias)

    def forward(self, inputs: Tensor, last: int = 0, frozen: bool = False) -> Tensor:
        """Return the outputs, or only the `last` output columns. `frozen` skips the gradients of the weights."""
        parameters: list[Any] = list(self._parameters.values())
        if 0 < last < parameters[-1].shape[-1]:
            parameters[-2:] = [parameter[..., -last:].contiguous() for parameter in parameters[-2:]]
        return apply_dense_layers(
            inputs, [parameter.detach() for parameter in parameters] if frozen else parameters, self.tanh
        )

    def keep_last_outputs(self, outputs: int) -> None:
        """Remove all but the last `outputs` output units."""
        for parameter in list(self.parameters())[-2:]:
            parameter.data = parameter.data[..., -outputs:].contiguous()


def get_encoder_widths(inputs: int, code: int) -> list[int]:
    """Return the widths of Garg et al.'s encoder: `inputs`, the powers of two in between, and `code`."""
    powers = range((inputs - 1).bit_length() - 1, max((code - 1).bit_length(), 2), -1)
    return [inputs, *(2**power for power in powers), code]


class _MeanSquaredError(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, output: Tensor, target: Tensor) -> Tensor:
        difference = output - target
        ctx.save_for_backward(difference)
        return torch.linalg.vector_norm(difference, dim=-1).square_().div_(output.shape[-1])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (difference,) = ctx.saved_tensors
        return difference * (gradient * (2 / difference.shape[-1])).unsqueeze(-1), None


def compute_mse(output: Tensor, target: Tensor) -> Tensor:
    """Return the mean squared error over the last axis. No gradient flows to `target`."""
    return _MeanSquaredError.apply(output, target)


class _Taps(torch.autograd.Function):
    """Autograd's own backward pass of `unfold` is several times slower."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, tap_count: int, dilation: int) -> Tensor:
        ctx.tap_count, ctx.dilation = tap_count, dilation
        return values.unfold(-2, (tap_count - 1) * dilation + 1, 1)[..., ::dilation].mT.flatten(-2).contiguous()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        tap_count, dilation, (*batch, steps, width) = ctx.tap_count, ctx.dilation, gradient.shape
        total = gradient.new_zeros(*batch, steps + (tap_count - 1) * dilation, width // tap_count)
        for tap, tap_gradient in enumerate(gradient.chunk(tap_count, -1)):
            total[..., tap * dilation : tap * dilation + steps, :] += tap_gradient
        return total, None, None


def concatenate_taps(values: Tensor, tap_count: int, dilation: int = 1) -> Tensor:
    """Return [..., position, tap × feature] for `values` [..., time, feature], so a dense layer is a convolution."""
    return _Taps.apply(values, tap_count, dilation)
