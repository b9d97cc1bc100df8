"""Random numbers for networks that do not depend on the other models in a model batch or on the inference batch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import torch
from torch import Tensor


class Noise(ABC):
    """The source of a network's random numbers. Tensors start with the batch axis, after the model axis if any."""

    @abstractmethod
    def draw_normal(self, like: Tensor) -> Tensor:
        """Return standard normal values with the shape and device of `like`."""

    def apply_dropout(self, values: Tensor, rate: float) -> Tensor:
        """In training, zero each value with probability `rate` and rescale the rest. Otherwise return `values`."""
        return values

    def sample(self, mean: Tensor, log_variance: Tensor) -> Tensor:
        """Return a reparameterized sample of the diagonal Gaussian with this `mean` and `log_variance`."""
        return mean + (log_variance / 2).exp() * self.draw_normal(mean)


@dataclass
class StreamNoise(Noise):
    """Noise during fitting. Each model draws from its own generator, for its `batch_sizes` windows and no padding."""

    generators: Sequence[torch.Generator]
    batch_sizes: np.ndarray
    stacked: bool
    training: bool
    has_drawn: bool = False

    def draw_normal(self, like: Tensor) -> Tensor:
        noise = like.new_zeros(like.shape)
        for model_noise, generator in self._split_by_model(noise):
            model_noise.normal_(generator=generator)
        return noise

    def apply_dropout(self, values: Tensor, rate: float) -> Tensor:
        if not self.training or not rate:
            return values
        # Random number generation dominates the cost of dropout, so each 64-bit draw yields four mask values.
        batch_axes = 1 + self.stacked
        size = prod(values.shape[batch_axes:])
        bits = values.new_zeros((*values.shape[:batch_axes], -(-size // 4)), dtype=torch.int64)
        for model_bits, generator in self._split_by_model(bits):
            model_bits.random_(-(2**63), None, generator=generator)
        draws = bits.view(torch.int16)[..., :size].to(values.dtype).reshape(values.shape)
        return values * draws.ge_(round((rate - 0.5) * 2**16)).mul_(1 / (1 - rate))

    def _split_by_model(self, noise: Tensor) -> list[tuple[Tensor, torch.Generator]]:
        self.has_drawn = True
        if not self.stacked:
            return [(noise, self.generators[0])]
        return [(block[:size], generator) for block, size, generator in zip(noise, self.batch_sizes, self.generators)]


@dataclass
class RowNoise(Noise):
    """Noise at inference. A window's values depend only on `seed` and on its last row's index, listed in `rows`."""

    seed: int
    rows: range
    draw_count: int = 0

    def draw_normal(self, like: Tensor) -> Tensor:
        self.draw_count += 1
        size = like[0].numel()
        block_count = -(-size // 8)  # one increment of Philox's counter yields eight float32 values
        bits = np.random.Philox(key=[self.seed, self.draw_count], counter=self.rows[0] * block_count)
        uniform = np.random.Generator(bits).random((self.rows[-1] - self.rows[0] + 1, 8 * block_count), np.float32)
        probabilities = torch.from_numpy(uniform[:: self.rows.step, :size]).to(like.device).clamp(min=2**-25)
        return torch.special.ndtri(probabilities).reshape(like.shape)
