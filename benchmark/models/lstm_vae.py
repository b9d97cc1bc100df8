"""A variational LSTM autoencoder with one latent per window (after Park et al. 2018, as Garg et al. ran it)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from benchmark.models.neural import NeuralModel
from benchmark.training.hyperparameters import NonNegative
from benchmark.training.layers import GaussianHeads, keras_initialised, standard_kl
from benchmark.training.network import Network
from benchmark.training.noise import Noise
from benchmark.training.recurrent import Lstm


class VariationalLstm(Network):
    replayable = True

    def __init__(self, channels: int, hidden: int, latent: int, kl_weight: float, l2_weight: float) -> None:
        super().__init__()
        self.kl_weight, self.l2_weight = kl_weight, l2_weight
        self.encoder, self.heads = Lstm(channels, hidden, relu=True), GaussianHeads(hidden, latent)
        self.first, self.second = Lstm(latent, hidden), Lstm(hidden, channels)
        keras_initialised(self)
        for lstm in self.encoder, self.first, self.second:  # Glorot over each LSTM's joint matrix
            bound = (6 / (lstm.input_size + 5 * lstm.hidden_size)) ** 0.5
            for weight in tuple(lstm.parameters())[:2]:
                nn.init.uniform_(weight, -bound, bound)
        self.heads.weight.data[latent:] = 0

    def reconstruct_windows(self, steps: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        """Return the reconstruction of `steps` [time, batch, channel], and each window's KL divergence."""
        mean, raw_variance = self.heads(self.encoder(steps)[1][0])
        log_variance = functional.softplus(raw_variance).clamp(max=20)
        latent = noise.sample(mean, log_variance).expand(len(steps), -1, -1)
        return self.second(self.first(latent)[0])[0], standard_kl(mean, log_variance)

    def loss(self, windows: Tensor, noise: Noise) -> Tensor:
        steps = windows.transpose(0, 1).contiguous()
        output, divergence = self.reconstruct_windows(steps, noise)
        penalty = torch.cat([weight.flatten() for weight in self.parameters() if weight.dim() > 1]).square().mean()
        return functional.mse_loss(output, steps) + self.kl_weight * divergence + self.l2_weight * penalty

    def forward(self, windows: Tensor, noise: Noise) -> Tensor:
        return (self.reconstruct_windows(windows.transpose(0, 1), noise)[0][-1] - windows[:, -1]).abs()

    def create_optimizer(self, index: int, weights: list[Tensor], lr: float) -> torch.optim.Optimizer:
        return torch.optim.SGD(weights, lr, fused=True)

    def clip_gradients(self, weights: list[Tensor]) -> None:
        nn.utils.clip_grad_norm_(weights, 10)


@dataclass(kw_only=True, eq=False)
class LstmVae(NeuralModel):
    """The variational LSTM autoencoder.

    Attributes:
        hidden: The units of each hidden LSTM.
        latent: The size of the latent vector.
        kl_weight: The weight of the KL divergence in the loss.
        l2_weight: The weight of the mean squared weight in the loss.
    """

    tiny: ClassVar[dict[str, Any]] = NeuralModel.tiny | {"lr": 0.1}
    lr: NonNegative = 9.5e-3
    hidden: PositiveInt = 15
    latent: PositiveInt = 3
    kl_weight: NonNegative = 0.28
    l2_weight: NonNegative = 0.55

    def build(self, channels: int) -> Network:
        return VariationalLstm(channels, self.hidden, self.latent, self.kl_weight, self.l2_weight)
