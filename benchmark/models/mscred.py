"""MSCRED (Zhang et al. 2019): a convolutional recurrent autoencoder of the channels' inner products."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from benchmark.core.entity import TrainingData
from benchmark.core.settings import DATASET_WINDOW
from benchmark.models.neural import NeuralModel
from benchmark.models.projection import Projection
from benchmark.storage.arrays import Arrays
from benchmark.training import small_maps
from benchmark.training.network import Network
from benchmark.training.noise import Noise

STEPS = 5
SCALES = 3
MIN_SIDE = 3  # the four levels would reduce a smaller matrix to size 0
LEVELS = ((3, 1, 1), (3, 2, 1), (2, 2, 1), (2, 2, 0))  # kernel, stride, padding


def compute_signatures(windows: Tensor) -> Tensor:
    """Return XᵀX / L over five consecutive segments of three lengths L, [step, batch, scale, channel, channel]."""
    lengths = [scale * windows.shape[1] // (STEPS * SCALES) for scale in range(1, SCALES + 1)]
    segments = [windows[:, -STEPS * length :].unflatten(1, (STEPS, length)).transpose(0, 1) for length in lengths]
    return torch.stack([part.mT @ part / length for part, length in zip(segments, lengths)], 2)


class AttentiveConvLstm(nn.Module):
    """One convolution computes all four gates. The first step skips the recurrent convolution of its zero state."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.entry = nn.Conv2d(width, 4 * width, 3, padding=1)
        self.recurrent = nn.Conv2d(width, 4 * width, 3, padding=1, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        states: list[Tensor] = []
        cell, recurrent = maps.new_zeros(()), small_maps.make_convolution(self.recurrent, maps.shape[-1])
        for gates in small_maps.make_convolution(self.entry, maps.shape[-1])(maps).chunk(STEPS):
            input_gate, forget, candidate, output = (gates + recurrent(states[-1]) if states else gates).chunk(4, 1)
            cell = forget.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
            states.append(output.sigmoid() * cell.tanh())
        sums = torch.stack([state.sum((1, 2, 3), keepdim=True) for state in states])
        return (torch.softmax(sums * sums[-1] / STEPS, 0) * torch.stack(states)).sum(0)


class SignatureAutoencoder(Network):
    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [SCALES, width, 2 * width, 4 * width, 8 * width]
        self.encoder = nn.ModuleList(nn.Conv2d(a, b, *level) for a, b, level in zip(widths, widths[1:], LEVELS))
        self.memories = nn.ModuleList(AttentiveConvLstm(size) for size in widths[1:])
        joined = [2 * width, 4 * width, 8 * width, 8 * width]
        self.decoder = nn.ModuleList(nn.ConvTranspose2d(a, b, *level) for a, b, level in zip(joined, widths, LEVELS))

    def compute_residual(self, windows: Tensor) -> Tensor:
        channels = windows.shape[-1]
        inputs = compute_signatures(functional.pad(windows, (0, max(MIN_SIDE - channels, 0))))
        maps, summaries = inputs.flatten(0, 1).contiguous(memory_format=torch.channels_last), []
        sides = []
        for convolution, memory in zip(self.encoder, self.memories):
            sides.append(maps.shape[-2:])
            maps = functional.selu(convolution(maps))
            summaries.append(memory(maps))
        decoded: list[Tensor] = []
        for convolution, summary, side in reversed(list(zip(self.decoder, summaries, sides))):
            decoded = [functional.selu(convolution(torch.cat([*decoded, summary], 1), output_size=side))]
        return (decoded[0] - inputs[-1])[..., :channels, :channels]

    def loss(self, windows: Tensor, noise: Noise) -> Tensor:
        return self.compute_residual(windows).square().mean((1, 2, 3))

    def forward(self, windows: Tensor, noise: Noise) -> Tensor:
        return self.compute_residual(windows).abs().mean((1, 3))


@dataclass(kw_only=True, eq=False)
class Mscred(NeuralModel):
    """MSCRED.

    Attributes:
        width: The filters of the first convolution. Each further level doubles them.
        max_channels: Data with more channels is projected on its principal components, as the paper does for WADI.
    """

    tiny: ClassVar[dict[str, Any]] = NeuralModel.tiny | {"width": 2, "max_epochs": 2}
    inference_batch_size = 128
    window: Annotated[int, Field(ge=STEPS * SCALES)] = DATASET_WINDOW
    width: PositiveInt = 32
    max_channels: PositiveInt = 100

    def fit_constants(self, data: TrainingData) -> Arrays:
        if data.channels <= self.max_channels:
            return {}
        return dict(vars(Projection.fit(data.series.values, 0.9, standardise=False)))

    def transform_inputs(self, values: np.ndarray) -> np.ndarray:
        return Projection(**self.constants)(values) if self.constants else values

    @property
    def per_channel(self) -> bool:
        return not self.constants

    def build(self, channels: int) -> Network:
        return SignatureAutoencoder(self.width)
