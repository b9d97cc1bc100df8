"""TimesNet (Wu et al. 2023): folds a window by its main periods, and reconstructs it with 2-D convolutions."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from benchmark.models.reverse_windowing import ReverseWindowModel, StepwiseNetwork
from benchmark.training.hyperparameters import DropoutRate, ErrorsOrScore, NonNegative
from benchmark.training.layers import WindowEmbedding, standardize_windows
from benchmark.training.network import Network
from benchmark.training.noise import Noise

MAX_RADIUS = 5  # the kernel sizes are 1, 3, ..., 11
MOMENTUM = 0.1


class Inception(nn.Module):
    """The mean of six convolutions of different sizes, computed as one convolution with the mean kernel."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        kernels = (torch.empty(outputs, inputs, size, size) for size in range(1, 2 * MAX_RADIUS + 2, 2))
        self.kernels = nn.ParameterList(nn.init.kaiming_normal_(kernel, mode="fan_out") for kernel in kernels)
        self.biases = nn.Parameter(torch.zeros(len(self.kernels), outputs))

    def forward(self, maps: Tensor) -> Tensor:
        padded = [functional.pad(kernel, [MAX_RADIUS - radius] * 4) for radius, kernel in enumerate(self.kernels)]
        radii = [min(MAX_RADIUS, size - 1) for size in maps.shape[2:]]  # further taps would read only padding
        rows, columns = (slice(MAX_RADIUS - radius, MAX_RADIUS + radius + 1) for radius in radii)
        return functional.conv2d(maps, torch.stack(padded).mean(0)[..., rows, columns], self.biases.mean(0), 1, radii)


class TimesBlock(nn.Module):
    """In training the frequencies follow the mini-batch's spectrum. At inference they follow its running mean."""

    spectrum: Tensor

    def __init__(self, window: int, hidden: int, feedforward: int, frequencies: int) -> None:
        super().__init__()
        self.frequency_count = min(frequencies, window // 2)
        self.convolutions = nn.Sequential(Inception(hidden, feedforward), nn.GELU(), Inception(feedforward, hidden))
        self.register_buffer("spectrum", torch.zeros(window // 2))

    def forward(self, states: Tensor) -> Tensor:
        window, spectrum = states.shape[1], self.spectrum
        amplitudes = torch.fft.rfft(states, dim=1)[:, 1:].abs().mean(-1)
        if self.training:
            spectrum = amplitudes.detach().mean(0)
            self.spectrum.lerp_(spectrum, MOMENTUM)
        indices, outputs = spectrum.topk(self.frequency_count).indices, states
        for index, weight in zip(indices.tolist(), amplitudes[:, indices].softmax(1).T):
            period = window // (index + 1)
            maps = functional.pad(states, (0, 0, 0, -window % period)).unflatten(1, (-1, period)).permute(0, 3, 1, 2)
            outputs = outputs + weight[:, None, None] * self.convolutions(maps).flatten(2).mT[:, :window]
        return outputs


class PeriodicAutoencoder(StepwiseNetwork):
    def __init__(self, channels: int, settings: "TimesNet") -> None:
        super().__init__()
        self.dropout, hidden = settings.dropout, settings.hidden
        self.embedding = WindowEmbedding(channels, hidden, settings.window)
        self.blocks = nn.ModuleList(
            TimesBlock(settings.window, hidden, settings.feedforward, settings.frequencies)
            for _ in range(settings.blocks)
        )
        self.norm, self.head = nn.LayerNorm(hidden), nn.Linear(hidden, channels)

    def outputs(self, windows: Tensor, noise: Noise) -> Tensor:
        inputs, deviation = standardize_windows(windows)
        states = noise.apply_dropout(self.embedding(inputs), self.dropout)
        for block in self.blocks:
            states = self.norm(block(states))
        return ((self.head(states) - inputs) * deviation).square()

    def loss(self, windows: Tensor, noise: Noise) -> Tensor:
        return self.outputs(windows, noise).mean((1, 2))


@dataclass(kw_only=True, eq=False)
class TimesNet(ReverseWindowModel):
    """The errors are squared reconstruction errors.

    Attributes:
        output: `errors` gives per-channel errors for any scoring function. `score` gives the published score.
        hidden: The width of the embedding.
        feedforward: The filters between a block's two convolutions.
        blocks: The number of blocks.
        frequencies: The number of periods by which each block folds the window.
        dropout: The dropout rate.
    """

    tiny: ClassVar[dict[str, Any]] = ReverseWindowModel.tiny | {"hidden": 4, "feedforward": 4, "max_epochs": 2}
    input_scaling = "standard"
    output: ErrorsOrScore = "errors"
    window: Annotated[int, Field(ge=2)] = 96
    max_epochs: PositiveInt = 10
    patience: PositiveInt | None = 3
    min_delta: NonNegative = 1e-4
    hidden: PositiveInt = 8
    feedforward: PositiveInt = 16
    blocks: PositiveInt = 1
    frequencies: PositiveInt = 3
    dropout: DropoutRate = 0.1

    def build(self, channels: int) -> Network:
        return PeriodicAutoencoder(channels, self)

    def get_lr_factor(self, epoch: int) -> float:
        return 0.5**epoch
