"""Layers, initializations and loss terms that several networks share."""

import math

import torch
from torch import Tensor, nn

from benchmark.training.dense import concatenate_taps


def keras_initialised[Module: nn.Module](module: Module) -> Module:
    """Initialize `module` in place as Keras does, and return it.

    Weights are Glorot-uniform, recurrent weights orthogonal and biases 0. An LSTM trains one of its two bias vectors,
    which starts at 1 for the forget gate.
    """
    for layer in module.modules():
        for name, weight in layer.named_parameters(recurse=False):
            if name.startswith("weight"):
                (nn.init.orthogonal_ if name.startswith("weight_hh") else nn.init.xavier_uniform_)(weight)
                continue
            nn.init.zeros_(weight)
            if isinstance(layer, nn.LSTM):
                weight.requires_grad = name.startswith("bias_ih")
                weight.data.chunk(4)[1].fill_(weight.requires_grad)
    return module


class GaussianHeads(nn.Linear):
    """A linear layer that returns a mean and a log-variance, each of width `size`."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__(inputs, 2 * size)

    def forward(self, states: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        return super().forward(states).chunk(2, -1)

    def forward_batch_first(self, states: Tensor) -> tuple[Tensor, ...]:
        """Map `states` [time, batch, unit] to outputs [batch, time, size], without transposing the larger `states`."""
        return super().forward(states).transpose(0, 1).chunk(2, -1)


class WindowEmbedding(nn.Module):
    """A circular convolution of three steps plus sinusoidal position codes, as in Informer (Zhou et al. 2021)."""

    positions: Tensor

    def __init__(self, channels: int, size: int, window: int) -> None:
        super().__init__()
        self.convolution = nn.Linear(3 * channels, size, bias=False)
        nn.init.kaiming_normal_(self.convolution.weight)
        features = torch.arange(size)
        angles = torch.arange(window)[:, None] * 10_000 ** (-(features - features % 2) / size)
        self.register_buffer("positions", torch.where(features % 2 == 0, angles.sin(), angles.cos()), persistent=False)

    def forward(self, windows: Tensor) -> Tensor:
        """Map `windows` [batch, time, channel] to [batch, time, size]."""
        padded = torch.cat([windows[:, -1:], windows, windows[:, :1]], 1)
        return self.convolution(concatenate_taps(padded, 3)) + self.positions


def standardize_windows(windows: Tensor) -> tuple[Tensor, Tensor]:
    """Return `windows` [batch, time, channel] standardized over time, and the divisors [batch, 1, channel]."""
    centered = windows - windows.mean(1, keepdim=True)
    deviation = (centered.square().mean(1, keepdim=True) + 1e-5).sqrt()
    return centered / deviation, deviation


def compute_gaussian_nll(values: Tensor, mean: Tensor, log_variance: Tensor) -> Tensor:
    """Return the elementwise Gaussian negative log-likelihood of `values`."""
    return (math.log(2 * math.pi) + log_variance + (values - mean).square() * torch.exp(-log_variance)) / 2


def standard_kl(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Return the KL divergence of a diagonal Gaussian from the standard normal, summed over the last axis."""
    return (mean.square() + log_variance.exp() - 1 - log_variance).sum(-1) / 2
