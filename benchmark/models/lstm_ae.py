"""An LSTM encoder-decoder on principal components (Malhotra et al. 2016, as Garg et al. ran it)."""

from dataclasses import dataclass

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from benchmark.core.entity import TrainingData
from benchmark.models.neural import NeuralModel
from benchmark.models.projection import Projection
from benchmark.storage.arrays import Arrays
from benchmark.training.hyperparameters import ExplainedVariance, NonNegative
from benchmark.training.network import Network
from benchmark.training.noise import Noise
from benchmark.training.recurrent import Lstm


class EncoderDecoder(Network):
    replayable = True
    mean: Tensor
    scale: Tensor
    components: Tensor

    def __init__(self, projection: Arrays) -> None:
        super().__init__()
        for name, value in projection.items():
            self.register_buffer(name, torch.tensor(value, dtype=torch.float32), persistent=False)
        size = len(self.components)
        self.encoder, self.decoder, self.head = Lstm(size, size), Lstm(size, size), nn.Linear(size, size)

    def loss(self, windows: Tensor, noise: Noise) -> Tensor:
        steps = self._project_values(windows).transpose(0, 1)
        state = self.encoder(steps)[1]
        reversed_steps = steps.flip(0)
        states = (
            self.decoder(reversed_steps, state)[0]
            if self.training
            else self._decode_autoregressively(state, reversed_steps)
        )
        return (self.head(torch.cat([state[0][None], states[:-1]])) - reversed_steps).square().mean((0, 2))

    def _decode_autoregressively(self, state: tuple[Tensor, Tensor], like: Tensor) -> Tensor:
        """A decoder that reads its own output equals an LSTM without input whose recurrent weights include the head."""
        input_weight, recurrent, input_bias, bias = self.decoder.parameters()
        folded = (
            input_weight,
            recurrent + input_weight @ self.head.weight,
            input_bias,
            bias + input_weight @ self.head.bias,
        )
        return self.decoder(torch.zeros_like(like), state, folded)[0]

    def compute_series_errors(self, series: Tensor, window: int, noise: Noise) -> Tensor:
        last = self.head(self.encoder(self._project_values(series).unfold(0, window, 1).permute(2, 0, 1))[1][0])
        return ((series[window - 1 :] - self.mean) / self.scale - last @ self.components).square()

    def _project_values(self, values: Tensor) -> Tensor:
        return (values - self.mean) @ (self.components / self.scale).T


@dataclass(kw_only=True, eq=False)
class LstmAe(NeuralModel):
    """The LSTM encoder-decoder.

    Attributes:
        variance: The fraction of the variance that the principal components must explain.
    """

    batch_size: PositiveInt = 64
    lr: NonNegative = 1e-3
    variance: ExplainedVariance = 0.9

    def fit_constants(self, data: TrainingData) -> Arrays:
        return dict(vars(Projection.fit(data.series.values, self.variance, standardise=True)))

    def build(self, channels: int) -> Network:
        return EncoderDecoder(self.constants)

    def compute_warmup_errors(self, values: np.ndarray) -> np.ndarray:
        return np.square((values - self.constants["mean"]) / self.constants["scale"])
