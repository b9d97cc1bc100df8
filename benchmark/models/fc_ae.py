"""A fully connected autoencoder of the flattened window (Garg et al. 2021)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from benchmark.models.neural import NeuralModel
from benchmark.training.dense import Perceptron, compute_mse, get_encoder_widths
from benchmark.training.kernels import autoencoder
from benchmark.training.kernels.matmul import AVX512
from benchmark.training.network import Network
from benchmark.training.noise import Noise


class Autoencoder(Network):
    stackable = replayable = True

    def __init__(self, inputs: int, code: int) -> None:
        super().__init__()
        widths = get_encoder_widths(inputs, code)
        self.layers = Perceptron([*widths, *widths[-2::-1]], linear=(len(widths) - 2, -1))
        self.shape = np.array([*widths, *widths[-2::-1]]), np.array(self.layers.tanh)

    def loss(self, windows: Tensor, noise: Noise) -> Tensor:
        flat = windows.flatten(-2)
        return compute_mse(self.layers(flat), flat)

    def run_fused_step(
        self, windows: Tensor, sample_weights: Tensor, weights: Tensor, gradients: Tensor
    ) -> Tensor | None:
        if not (AVX512 and windows.is_cpu and self.shape[0][0] <= autoencoder.MAX_INPUT_WIDTH):
            return None
        batch = windows.numpy().reshape(*sample_weights.shape, -1), np.ascontiguousarray(sample_weights.numpy())
        return torch.from_numpy(
            autoencoder.run_autoencoder_step(*batch, weights.numpy(), *self.shape, gradients.numpy())
        )

    def forward(self, windows: Tensor, noise: Noise) -> Tensor:
        output = self.layers(windows.flatten(-2).contiguous(), last=windows.shape[-1])
        return (output - windows[..., -1, :]).abs()


@dataclass(kw_only=True, eq=False)
class FcAe(NeuralModel):
    trains_together = True

    def build(self, channels: int) -> Network:
        return Autoencoder(self.window * channels, max(1, channels // 2))
