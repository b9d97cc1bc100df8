"""BeatGAN's dense variant (Zhou et al. 2019): an autoencoder that also has to match a discriminator's features."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from benchmark.models.neural import NeuralModel
from benchmark.training.dense import Perceptron, compute_mse
from benchmark.training.hyperparameters import NonNegative
from benchmark.training.network import Network
from benchmark.training.noise import Noise

HIDDEN = (256, 128, 32)


class AdversarialAutoencoder(Network):
    stackable = replayable = True

    def __init__(self, inputs: int, code: int, feature_weight: float) -> None:
        super().__init__()
        self.feature_weight = feature_weight
        self.generator = Perceptron([inputs, *HIDDEN, code, *HIDDEN[::-1], inputs], linear=(len(HIDDEN),))
        self.discriminator = nn.ModuleList([Perceptron([inputs, *HIDDEN], linear=()), Perceptron([HIDDEN[-1], 1])])
        for weight in self.parameters():
            nn.init.xavier_uniform_(weight) if weight.dim() == 2 else nn.init.constant_(weight, 0.01)

    def get_optimized_modules(self) -> list[nn.Module]:
        return [self.discriminator, self.generator]

    def iterate_losses(self, windows: Tensor, noise: Noise) -> Iterator[Tensor]:
        features, classifier = self.discriminator
        real = windows.flatten(-2)
        fake = self.generator(real)
        real_logits, fake_logits = classifier(features(torch.cat([real, fake.detach()], -2)))[..., 0].chunk(2, -1)
        yield functional.softplus(-real_logits) + functional.softplus(fake_logits)
        feature_loss = compute_mse(features(fake, frozen=True), features(real, frozen=True))
        yield compute_mse(fake, real) + self.feature_weight * feature_loss

    def compute_validation_loss(self, windows: Tensor, noise: Noise) -> Tensor:
        return compute_mse(self.generator(windows.flatten(-2)), windows.flatten(-2))

    def forward(self, windows: Tensor, noise: Noise) -> Tensor:
        output = self.generator(windows.flatten(-2).contiguous(), last=windows.shape[-1])
        return (output - windows[..., -1, :]).abs()

    def create_optimizer(self, index: int, weights: list[Tensor], lr: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(weights, lr, betas=(0.5, 0.999), fused=True)


@dataclass(kw_only=True, eq=False)
class BeatGan(NeuralModel):
    """BeatGAN.

    Attributes:
        code: The width of the autoencoder's bottleneck.
        feature_weight: The weight of the loss on the discriminator's features.
    """

    trains_together = True
    code: PositiveInt = 10
    feature_weight: NonNegative = 0.01

    def build(self, channels: int) -> Network:
        return AdversarialAutoencoder(self.window * channels, self.code, self.feature_weight)
