"""OCAN (Zheng et al. 2019): a discriminator of single steps, trained against a generator of unlikely ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from benchmark.core.exceptions import InputError
from benchmark.models.neural import NeuralModel
from benchmark.training.dense import Linear
from benchmark.training.network import Network
from benchmark.training.noise import Noise
from benchmark.training.state import TrainingState

NOISE_SIZE = 50
ENTROPY_WEIGHT = 1.85


def _compute_log_odds(logits: Tensor) -> Tensor:
    return logits.diff()[..., 0]


def _build_classifier(channels: int) -> nn.Sequential:
    return nn.Sequential(Linear(channels, 100), nn.ReLU(), Linear(100, 50), nn.ReLU(), Linear(50, 2))


class ComplementaryGan(Network):
    """Class 1 is "generated"."""

    stackable = replayable = True

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.discriminator, self.density = _build_classifier(channels), _build_classifier(channels)
        self.generator = nn.Sequential(Linear(NOISE_SIZE, 100), nn.ReLU(), Linear(100, channels), nn.Tanh())
        for weight in self.parameters():
            nn.init.kaiming_normal_(weight) if weight.dim() == 2 else nn.init.zeros_(weight)

    def train_density(self, rows: Tensor, lr: float) -> None:
        """Take the density network's single gradient step on all `rows`, and freeze it."""
        for chunk in rows.split(65_536):
            (-self.density(chunk).log_softmax(1)[:, 0].sum() / len(rows)).backward()
        torch.optim.SGD(self.density.parameters(), lr).step()
        self.density.requires_grad_(False).zero_grad()

    def generate_rows(self, rows: Tensor, noise: Noise) -> Tensor:
        normal = noise.draw_normal(rows.new_empty(*rows.shape[:-1], NOISE_SIZE))
        return self.generator(normal.div_(2**0.5).erf_())  # uniform on [-1, 1]

    def get_optimized_modules(self) -> list[nn.Module]:
        return [self.discriminator, self.generator]

    def iterate_losses(self, windows: Tensor, noise: Noise) -> Iterator[Tensor]:
        real = windows[..., -1, :]
        with torch.no_grad():
            fake = self.generate_rows(real, noise)
        # With two classes, each log-probability is a softplus of the logits' difference.
        real_log_odds, fake_log_odds = _compute_log_odds(self.discriminator(torch.cat([real, fake], -2))).chunk(2, -1)
        real_nll = functional.softplus(real_log_odds)
        entropy = real_nll - real_log_odds * real_log_odds.sigmoid()
        yield real_nll + functional.softplus(-fake_log_odds) + ENTROPY_WEIGHT * entropy

        *hidden, last = self.density
        fake = features = self.generate_rows(real, noise)
        for layer in hidden:
            features = layer(features)
        unit, count = functional.normalize(features, dim=-1), real.shape[-2]
        # The squared cosines of all pairs, minus the diagonal, without forming the matrix of pairs.
        cosines = (unit.mT @ unit).square().sum((-2, -1)) - unit.detach().square().sum((-2, -1))
        log_q = -functional.softplus(-_compute_log_odds(last(features)))
        with torch.no_grad():
            target, q = self.discriminator(real), log_q.exp()
            is_dense = q > sum(q.aminmax(dim=-1, keepdim=True)) / 2
        pull_away = cosines[..., None] / max(count * (count - 1), 1)
        yield pull_away + log_q * is_dense + (self.discriminator(fake) - target).norm(dim=-1)

    def forward(self, windows: Tensor, noise: Noise) -> Tensor:
        """Return log-odds, since probabilities round to 1 and tie on the most anomalous rows."""
        return _compute_log_odds(self.discriminator(windows[:, -1]))

    def create_optimizer(self, index: int, weights: list[Tensor], lr: float) -> torch.optim.Optimizer:
        return (torch.optim.Adam if index else torch.optim.SGD)(weights, lr, fused=True)


@dataclass(kw_only=True, eq=False)
class Ocan(NeuralModel):
    output = "score"
    drops_last_batch = True
    trains_together = True
    tiny: ClassVar[dict[str, Any]] = {"max_epochs": 6, "batch_size": 32, "lr": 0.01}
    inference_batch_size = 8192
    window: PositiveInt = 1
    stride: PositiveInt = 1
    patience: PositiveInt | None = None

    @property
    def per_channel(self) -> bool:
        return False

    def build(self, channels: int) -> Network:
        if self.patience:
            raise InputError(f"model=ocan has no validation loss, so patience must be null, not {self.patience}")
        return ComplementaryGan(channels)

    def create_training_state(
        self, series: np.ndarray, training_starts: np.ndarray, validation_starts: np.ndarray
    ) -> TrainingState:
        state = super().create_training_state(series, training_starts, validation_starts)
        assert isinstance(state.network, ComplementaryGan)
        state.network.train_density(torch.tensor(state.series), self.lr)
        return state
