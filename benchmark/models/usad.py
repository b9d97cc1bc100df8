"""USAD (Audibert et al. 2020): one encoder and two decoders, of which the second learns to expose the first."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from benchmark.models.reverse_windowing import ReverseWindowModel, StepwiseNetwork
from benchmark.training.dense import Linear, compute_mse
from benchmark.training.hyperparameters import ErrorsOrScore, NonNegative
from benchmark.training.network import Network
from benchmark.training.noise import Noise


def _build_layers(widths: list[int], last_activation: nn.Module) -> nn.Sequential:
    first, second, third = (Linear(inputs, outputs) for inputs, outputs in pairwise(widths))
    return nn.Sequential(first, nn.ReLU(True), second, nn.ReLU(True), third, last_activation)


class DualAutoencoder(StepwiseNetwork):
    stackable = replayable = True
    reconstruction_weight: Tensor

    def __init__(self, inputs: int, latent: int) -> None:
        super().__init__()
        widths = [inputs, max(1, inputs // 2), max(1, inputs // 4), latent]
        self.encoder = _build_layers(widths, nn.ReLU(True))
        self.first, self.second = (_build_layers(widths[::-1], nn.Sigmoid()) for _ in range(2))
        self.register_buffer("reconstruction_weight", torch.ones(()), persistent=False)

    def start_epoch(self, epoch: int) -> None:
        self.reconstruction_weight.fill_(1 / (epoch + 1))

    def get_optimized_modules(self) -> list[nn.Module]:
        return [nn.ModuleList([self.encoder, decoder]) for decoder in (self.first, self.second)]

    def iterate_losses(self, windows: Tensor, noise: Noise) -> Iterator[Tensor]:
        flat, weight = windows.flatten(-2), self.reconstruction_weight
        _, direct, chained = self._reconstruct_twice(flat)
        yield weight * compute_mse(direct, flat) + (1 - weight) * compute_mse(chained, flat)
        code, _, chained = self._reconstruct_twice(flat)
        yield weight * compute_mse(self.second(code), flat) - (1 - weight) * compute_mse(chained, flat)

    def compute_validation_loss(self, windows: Tensor, noise: Noise) -> Tensor:
        """Return the anomaly score, since the training losses change with the epoch."""
        return self.outputs(windows, noise)[..., -1, :].mean(-1)

    def outputs(self, windows: Tensor, noise: Noise) -> Tensor:
        flat = windows.flatten(-2).contiguous()
        _, direct, chained = self._reconstruct_twice(flat)
        errors = ((direct - flat).square() + (chained - flat).square()).view(windows.shape) / 2
        return errors.mean(-2, keepdim=True).expand_as(errors)

    def _reconstruct_twice(self, flat: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the code, the first decoder's output, and the second decoder's reconstruction of that output."""
        code = self.encoder(flat)
        direct = self.first(code)
        return code, direct, self.second(self.encoder(direct))


@dataclass(kw_only=True, eq=False)
class Usad(ReverseWindowModel):
    """The errors are the mean squared errors of two reconstructions over a window.

    Attributes:
        output: `errors` gives per-channel errors for any scoring function. `score` gives the published score.
        latent: The size of the latent vector.
    """

    tiny: ClassVar[dict[str, Any]] = ReverseWindowModel.tiny | {"window": 8, "latent": 8, "max_epochs": 3}
    input_scaling = "range"
    trains_together = True
    output: ErrorsOrScore = "errors"
    window: PositiveInt = 12
    lr: NonNegative = 1e-3
    latent: PositiveInt = 1200

    def build(self, channels: int) -> Network:
        return DualAutoencoder(self.window * channels, self.latent)
