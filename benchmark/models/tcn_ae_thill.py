"""TCN-AE (Thill et al. 2021): dilated convolutions around a bottleneck in time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from benchmark.models.reconstruction import ReconstructionModel, Reconstructor
from benchmark.training.layers import keras_initialised
from benchmark.training.network import Network
from benchmark.training.noise import Noise

KERNEL, BOTTLENECK_WIDTH, CODE, POOL = 8, 16, 4, 32
DILATIONS = (1, 2, 4, 8, 16, 32, 64)


def _build_same_convolution(inputs: int, outputs: int, dilation: int, transposed: bool = False) -> list[nn.Module]:
    """Return padding, convolution and ReLU. At stride 1, `transposed` only moves the odd padding to the other side."""
    total_padding = (KERNEL - 1) * dilation
    before = (total_padding + transposed) // 2
    return [
        nn.ZeroPad1d((before, total_padding - before)),
        nn.Conv1d(inputs, outputs, KERNEL, dilation=dilation),
        nn.ReLU(True),
    ]


class ChannelsLastSequential(nn.Sequential):
    """Runs 1-D layers as 2-D ones on [batch, channel, 1, time] in channels-last format, for which torch is faster."""

    def forward(self, values: Tensor) -> Tensor:  # type: ignore[override]
        padding: tuple[int, ...] = (0, 0)
        for layer in self:
            if isinstance(layer, nn.ZeroPad1d):
                padding = layer.padding
            elif isinstance(layer, nn.Conv1d):
                values, padding = _apply_convolution(values, layer, *padding), (0, 0)
            else:
                values = layer(values)
        return values


def _apply_convolution(values: Tensor, layer: nn.Conv1d, before: int, after: int) -> Tensor:
    """Pad by `before` and `after` steps and apply `layer`, skipping the taps that would read only padding."""
    (dilation,), (taps,) = layer.dilation, layer.kernel_size
    first, last = (max(0, (side - values.shape[-1]) // dilation + 1) for side in (before, after))
    if before or after:
        values = functional.pad(values, (before - first * dilation, after - last * dilation))
    values = values.contiguous(memory_format=torch.channels_last)
    return functional.conv2d(values, layer.weight[:, :, None, first : taps - last], layer.bias, dilation=(1, dilation))


class DilatedStack(nn.ModuleList):
    """Chained blocks, all of whose outputs are concatenated."""

    def __init__(self, inputs: int, filters: int, dilations: Sequence[int], transposed: bool) -> None:
        super().__init__()
        for dilation in dilations:
            wide = _build_same_convolution(BOTTLENECK_WIDTH if len(self) else inputs, filters, dilation, transposed)
            self.append(ChannelsLastSequential(*wide, nn.Conv1d(filters, BOTTLENECK_WIDTH, 1), nn.ReLU(True)))

    def forward(self, values: Tensor) -> Tensor:
        return torch.cat([values := block(values) for block in self], 1)


class DilatedAutoencoder(Reconstructor):
    def __init__(self, channels: int, window: int, filters: int) -> None:
        super().__init__()
        # The kernel has no centre tap, so a dilation beyond the window would read nothing but padding.
        dilations = [dilation for dilation in DILATIONS if dilation < max(window, 2)]
        joined = BOTTLENECK_WIDTH * len(dilations)
        self.encoder = ChannelsLastSequential(
            DilatedStack(channels, filters, dilations, False), *_build_same_convolution(joined, CODE, 1)
        )
        self.decoder = ChannelsLastSequential(
            DilatedStack(CODE, filters, dilations[::-1], True), nn.Conv1d(joined, channels, 1)
        )
        keras_initialised(self)

    def outputs(self, windows: Tensor, noise: Noise) -> Tensor:
        code = functional.max_pool1d(self.encoder(windows.mT[:, :, None])[:, :, 0], POOL, ceil_mode=True)
        upsampled = code[..., None].expand(-1, -1, -1, POOL).flatten(2)[..., : windows.shape[1]]
        return self.decoder(upsampled[:, :, None])[:, :, 0].mT

    def score(self, values: Tensor, outputs: Tensor) -> Tensor:
        error = (values - outputs).abs()
        return (error + functional.softplus(-2 * error) - math.log(2)) / values.shape[-1]  # ln cosh, without overflow

    def loss(self, windows: Tensor, noise: Noise) -> Tensor:
        return self.compute_validation_loss(windows, noise)


@dataclass(kw_only=True, eq=False)
class TcnAeThill(ReconstructionModel):
    """TCN-AE.

    Attributes:
        hidden: The filters of each dilated convolution.
    """

    hidden: PositiveInt = 64

    def build(self, channels: int) -> Network:
        return DilatedAutoencoder(channels, self.window, self.hidden)
