"""TeVAE (Correia et al. 2024): a bidirectional LSTM VAE whose latents pass through attention on the input."""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeInt
from torch import Tensor, nn
from torch.nn import functional

from benchmark.models.reconstruction import ReconstructionModel, Reconstructor
from benchmark.training.layers import GaussianHeads, keras_initialised, standard_kl
from benchmark.training.network import Network
from benchmark.training.noise import Noise
from benchmark.training.recurrent import BidirectionalLstm

HEADS = 8
ANNEALING_EPOCHS = 25
MIN_BETA = 0.001


class GaussianLstm(nn.Module):
    def __init__(self, inputs: int, first: int, second: int, outputs: int) -> None:
        super().__init__()
        self.first = BidirectionalLstm(inputs, first)
        self.second = BidirectionalLstm(2 * first, second)
        self.heads = GaussianHeads(2 * second, outputs)

    def forward(self, values: Tensor) -> tuple[Tensor, ...]:
        return self.heads.forward_batch_first(self.second(self.first(values.transpose(0, 1))))


class AttentiveVae(Reconstructor):
    amsgrad = True

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        latent, width = max(1, channels // 2), HEADS * max(1, channels // HEADS)
        self.encoder = GaussianLstm(channels, 2 * hidden, hidden, latent)
        self.query = nn.Linear(channels, width)
        self.key = nn.Linear(channels, width, bias=False)  # the softmax would cancel a bias
        self.value, self.mix = nn.Linear(latent, width), nn.Linear(width, latent)
        self.decoder = GaussianLstm(latent, hidden, 2 * hidden, channels)
        keras_initialised(self)

    @property
    def beta(self) -> float:
        return MIN_BETA + (self.epoch >= ANNEALING_EPOCHS) * (1 - MIN_BETA) * (self.epoch % ANNEALING_EPOCHS) / (
            ANNEALING_EPOCHS - 1
        )

    def decode_windows(self, windows: Tensor, noise: Noise) -> tuple[Tensor, Tensor, Tensor]:
        mean, log_variance = self.encoder(windows + 0.01 * noise.draw_normal(windows) if self.training else windows)
        latent = noise.sample(mean, log_variance) if self.training else mean
        projected = torch.stack([self.query(windows), self.key(windows), self.value(latent)])
        attended = functional.scaled_dot_product_attention(*projected.unflatten(-1, (HEADS, -1)).transpose(2, 3))
        context = self.mix(attended.transpose(1, 2).flatten(2))
        output, output_log_variance = self.decoder(context)
        return output, output_log_variance, self.beta * standard_kl(mean, log_variance).sum(1)


@dataclass(kw_only=True, eq=False)
class TeVae(ReconstructionModel):
    """TeVAE.

    Attributes:
        hidden: The inner LSTMs' units per direction. 0 means 16 per channel.
    """

    hidden: NonNegativeInt = 0

    def build(self, channels: int) -> Network:
        return AttentiveVae(channels, self.hidden or 16 * channels)
