"""A temporal convolutional autoencoder (Bai et al. 2018, as Garg et al. ran it).

Its loss and error cover the last step alone, so each layer computes only the positions that can influence that step.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmark.models.neural import NeuralModel
from benchmark.training.dense import Perceptron, apply_dense_layers, compute_mse, concatenate_taps
from benchmark.training.hyperparameters import DropoutRate, NonNegative
from benchmark.training.network import Network
from benchmark.training.noise import Noise

TAPS = 5
DILATIONS = (1, 2, 4)
CODE_STEPS = (TAPS - 1) * DILATIONS[-1]  # the encoder's outputs that the decoder's last step reads
RECEPTIVE_FIELD = CODE_STEPS + 2 * (TAPS - 1) * sum(DILATIONS)


class Convolution(nn.Module):
    """Weight-normalised, as one matrix product. A transposed one has a gain per input channel, and reads forwards."""

    def __init__(self, inputs: int, outputs: int, dilation: int, transposed: bool) -> None:
        super().__init__()
        self.dilation, self.transposed, self.padding = dilation, transposed, (TAPS - 1) * dilation
        bound = (TAPS * (outputs if transposed else inputs)) ** -0.5
        self.direction = nn.Parameter(torch.empty(TAPS, inputs, outputs).uniform_(-bound, bound))
        self.gain = nn.Parameter(self._compute_norm().detach())
        self.bias = nn.Parameter(torch.empty(outputs).uniform_(-bound, bound))

    def _compute_norm(self) -> Tensor:
        return torch.linalg.vector_norm(self.direction, dim=(-3, -1 if self.transposed else -2), keepdim=True)

    def forward(self, values: Tensor, step_count: int) -> Tensor:
        """Return the last `step_count` outputs for `values` [..., time, channel]."""
        step_count = min(step_count, values.shape[-2])
        if self.transposed:
            values = torch.cat([values[..., -step_count:, :], values[..., -self.padding :, :]], -2)
        missing = step_count + self.padding - values.shape[-2]
        if missing:  # a negative amount crops
            values = functional.pad(values, (0, 0, 0, missing) if self.transposed else (0, 0, missing, 0))
        weight = self.direction * (self.gain / self._compute_norm())
        return apply_dense_layers(concatenate_taps(values, TAPS, self.dilation), [weight.flatten(-3, -2), self.bias])


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, dilation: int, dropout: float, transposed: bool) -> None:
        super().__init__()
        self.dropout, self.transposed = dropout, transposed
        self.first = Convolution(inputs, outputs, dilation, transposed)
        self.second = Convolution(outputs, outputs, dilation, transposed)
        self.skip: nn.Module = nn.Identity()
        if inputs != outputs:
            self.skip = Perceptron([inputs, outputs])
            nn.init.normal_(self.skip.get_parameter("weight0"), std=0.01)

    def forward(self, values: Tensor, step_count: int, noise: Noise) -> Tensor:
        def apply_activation(inner: Tensor) -> Tensor:
            return noise.apply_dropout(inner.relu(), self.dropout)

        if self.transposed:
            branch = self.second(apply_activation(self.first(apply_activation(values), self.first.padding)), step_count)
        else:
            branch = apply_activation(
                self.second(apply_activation(self.first(values, step_count + self.first.padding)), step_count)
            )
        return (branch + self.skip(values[..., -step_count:, :])).relu()


class TemporalAutoencoder(Network):
    stackable = replayable = True

    def __init__(self, channels: int, dropout: float) -> None:
        super().__init__()
        width = max(1, min(channels // 6, 10))
        shapes = list(zip((channels, width, width), DILATIONS))
        self.encoder = nn.ModuleList(Block(outer, width, dilation, dropout, False) for outer, dilation in shapes)
        self.decoder = nn.ModuleList(Block(width, outer, dilation, dropout, True) for outer, dilation in shapes[::-1])

    def encode_steps(self, values: Tensor, step_count: int, noise: Noise) -> Tensor:
        for index, block in enumerate(self.encoder):
            values = block(values, step_count + 2 * (TAPS - 1) * sum(DILATIONS[index + 1 :]), noise)
        return values

    def decode_last_step(self, code: Tensor, noise: Noise) -> Tensor:
        for block, step_count in zip(self.decoder, (CODE_STEPS // 2, CODE_STEPS // 4, 1)):
            code = block(code, step_count, noise)
        return code[..., -1, :]

    def loss(self, windows: Tensor, noise: Noise) -> Tensor:
        return compute_mse(
            self.decode_last_step(self.encode_steps(windows, CODE_STEPS, noise), noise), windows[..., -1, :]
        )

    def forward(self, windows: Tensor, noise: Noise) -> Tensor:
        return (self.decode_last_step(self.encode_steps(windows, CODE_STEPS, noise), noise) - windows[..., -1, :]).abs()

    def compute_series_errors(self, series: Tensor, window: int, noise: Noise) -> Tensor:
        if window < RECEPTIVE_FIELD:
            return super().compute_series_errors(series, window, noise)
        code = self.encode_steps(series, len(series) - window + CODE_STEPS, noise)
        return (self.decode_last_step(code.unfold(0, CODE_STEPS, 1).mT, noise) - series[window - 1 :]).abs()


@dataclass(kw_only=True, eq=False)
class TcnAe(NeuralModel):
    """The temporal convolutional autoencoder.

    Attributes:
        dropout: The dropout rate.
    """

    trains_together = True
    inference_batch_size = 2048
    lr: NonNegative = 1.5e-4
    dropout: DropoutRate = 0.42

    def build(self, channels: int) -> Network:
        return TemporalAutoencoder(channels, self.dropout)
