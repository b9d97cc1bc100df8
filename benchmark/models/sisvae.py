"""SISVAE (Li et al. 2021) in the form of Correia et al.: a GRU VAE with a smoothness penalty on its latents."""

from dataclasses import dataclass

import torch
from pydantic import PositiveInt
from torch import Tensor

from benchmark.models.reconstruction import ReconstructionModel, Reconstructor
from benchmark.training.hyperparameters import NonNegative
from benchmark.training.layers import GaussianHeads, keras_initialised, standard_kl
from benchmark.training.network import Network
from benchmark.training.noise import Noise
from benchmark.training.recurrent import Gru


class SmoothVae(Reconstructor):
    def __init__(self, channels: int, hidden: int, latent: int, smoothness: float) -> None:
        super().__init__()
        self.smoothness = smoothness
        self.encoder, self.posterior = Gru(channels, hidden), GaussianHeads(hidden, latent)
        self.decoder, self.likelihood = Gru(latent, hidden), GaussianHeads(hidden, channels)
        keras_initialised(self)

    def decode_windows(self, windows: Tensor, noise: Noise) -> tuple[Tensor, Tensor, Tensor]:
        mean, log_variance = self.posterior.forward_batch_first(self.encoder(windows.transpose(0, 1)))
        # KL(q[t-1] || q[t]) is the standard divergence of q[t-1] measured in q[t]'s units.
        step_divergence = standard_kl(mean.diff(dim=1) * torch.exp(-log_variance[:, 1:] / 2), -log_variance.diff(dim=1))
        regulariser = standard_kl(mean, log_variance).sum(1) + self.smoothness * step_divergence.sum(1)
        output, output_log_variance = self.likelihood.forward_batch_first(
            self.decoder(noise.sample(mean, log_variance).transpose(0, 1))
        )
        return output, output_log_variance, regulariser


@dataclass(kw_only=True, eq=False)
class SisVae(ReconstructionModel):
    """SISVAE.

    Attributes:
        hidden: The units of each GRU.
        latent: The size of the latent vector.
        smoothness: The weight of the KL divergence between consecutive steps' posteriors.
    """

    hidden: PositiveInt = 200
    latent: PositiveInt = 40
    smoothness: NonNegative = 0.5

    def build(self, channels: int) -> Network:
        return SmoothVae(channels, self.hidden, self.latent, self.smoothness)
