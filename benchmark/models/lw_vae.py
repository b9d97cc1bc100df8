"""LW-VAE (Fährmann et al. 2022) in the form of Correia et al.: a light LSTM VAE with one latent per window."""

from dataclasses import dataclass

from pydantic import PositiveInt
from torch import Tensor, nn

from benchmark.models.reconstruction import ReconstructionModel, Reconstructor
from benchmark.training.layers import GaussianHeads, keras_initialised, standard_kl
from benchmark.training.network import Network
from benchmark.training.noise import Noise
from benchmark.training.recurrent import Lstm


class LightVae(Reconstructor):
    def __init__(self, channels: int, hidden: int, latent: int) -> None:
        super().__init__()
        self.encoder, self.posterior = Lstm(channels, hidden), GaussianHeads(hidden, latent)
        self.decoder, self.head = Lstm(latent, hidden), nn.Linear(hidden, channels)
        keras_initialised(self)

    def reconstruct_windows(self, windows: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        mean, log_variance = self.posterior(self.encoder(windows.transpose(0, 1))[1][0])
        latent = noise.sample(mean, log_variance).expand(windows.shape[1], -1, -1)
        return self.head(self.decoder(latent)[0]).transpose(0, 1), standard_kl(mean, log_variance)

    def outputs(self, windows: Tensor, noise: Noise) -> Tensor:
        return self.reconstruct_windows(windows, noise)[0]

    def score(self, values: Tensor, outputs: Tensor) -> Tensor:
        return (values - outputs).square() / values.shape[-1]

    def loss(self, windows: Tensor, noise: Noise) -> Tensor:
        outputs, divergence = self.reconstruct_windows(windows, noise)
        return self.score(windows, outputs).sum((1, 2)) + divergence


@dataclass(kw_only=True, eq=False)
class LwVae(ReconstructionModel):
    """LW-VAE.

    Attributes:
        hidden: The units of each LSTM.
        latent: The size of the latent vector.
    """

    hidden: PositiveInt = 128
    latent: PositiveInt = 64

    def build(self, channels: int) -> Network:
        return LightVae(channels, self.hidden, self.latent)
