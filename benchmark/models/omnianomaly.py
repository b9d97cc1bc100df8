"""OmniAnomaly (Su et al. 2019) in the form of Correia et al.: a GRU VAE with flows and a random-walk prior."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from benchmark.models.reconstruction import ReconstructionModel, Reconstructor
from benchmark.models.reverse_windowing import Reverse
from benchmark.training.layers import GaussianHeads, compute_gaussian_nll, keras_initialised, standard_kl
from benchmark.training.network import Network
from benchmark.training.noise import Noise
from benchmark.training.recurrent import Gru


class GaussianGru(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.recurrent = Gru(inputs, hidden)
        self.heads = nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), GaussianHeads(hidden, outputs))

    def forward(self, values: Tensor, steps: slice = slice(None)) -> tuple[Tensor, ...]:
        mean, log_variance = self.heads(self.recurrent(values.transpose(0, 1))[steps])
        return mean.transpose(0, 1), log_variance.transpose(0, 1)


class StochasticGru(Reconstructor):
    precision: Tensor

    def __init__(self, channels: int, window: int, hidden: int, latent: int, flows: int, clip_norm: float) -> None:
        super().__init__()
        self.encoder, self.decoder = GaussianGru(channels, hidden, latent), GaussianGru(latent, hidden, channels)
        self.flows = nn.ModuleList(
            nn.Sequential(nn.Linear(latent, latent), nn.Tanh(), nn.Linear(latent, latent, bias=False))
            for _ in range(flows)
        )
        keras_initialised(self)
        steps = torch.arange(window, dtype=torch.float64)
        walk_covariance = torch.minimum(steps, steps[:, None]) + 1 + torch.eye(window)
        self.register_buffer("precision", walk_covariance.inverse().float(), persistent=False)
        self.log_normaliser = latent * (window * math.log(2 * math.pi) + float(walk_covariance.logdet())) / 2
        self.clip_norm = clip_norm

    def encode_windows(self, windows: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        mean, log_variance = self.encoder(windows)
        latent = noise.sample(mean, log_variance) + 1e-4
        for flow in self.flows:
            latent = latent + flow(latent)
        return latent, standard_kl(mean, log_variance).sum(1)

    def decode_windows(self, windows: Tensor, noise: Noise) -> tuple[Tensor, Tensor, Tensor]:
        latent, divergence = self.encode_windows(windows, noise)
        prior_nll = (latent.mT @ self.precision * latent.mT).sum((1, 2)) / 2 + self.log_normaliser
        mean, log_variance = self.decoder(latent)
        return mean, log_variance, divergence + prior_nll

    def forward(self, windows: Tensor, noise: Noise) -> Tensor:
        last = slice(-1, None)
        return compute_gaussian_nll(windows[:, last], *self.decoder(self.encode_windows(windows, noise)[0], last))[:, 0]

    def clip_gradients(self, weights: list[Tensor]) -> None:
        for weight in weights:
            nn.utils.clip_grad_norm_(weight, self.clip_norm)


@dataclass(kw_only=True, eq=False)
class OmniAnomaly(ReconstructionModel):
    """OmniAnomaly.

    Attributes:
        hidden: The units of each GRU and dense layer.
        latent: The size of the latent vector.
        flows: The number of flow layers applied to the latent vector.
    """

    tiny: ClassVar[dict[str, Any]] = ReconstructionModel.tiny | {"flows": 2}
    batch_size: PositiveInt = 50
    max_epochs: PositiveInt = 20
    reverse: Reverse = "last"
    hidden: PositiveInt = 500
    latent: PositiveInt = 3
    flows: NonNegativeInt = 20

    def build(self, channels: int) -> Network:
        # The published norm of 10 is for a loss summed over the batch, and ours is averaged.
        return StochasticGru(channels, self.window, self.hidden, self.latent, self.flows, 10 / self.batch_size)
