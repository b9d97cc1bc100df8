"""NASA's LSTM forecaster (Hundman et al. 2018)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from benchmark.core.entity import TrainingData
from benchmark.models.neural import NeuralModel
from benchmark.models.windows import list_window_starts, split_windows
from benchmark.training.hyperparameters import DropoutRate, NonNegative
from benchmark.training.layers import keras_initialised
from benchmark.training.network import Network
from benchmark.training.noise import Noise
from benchmark.training.recurrent import Lstm


class Forecaster(Network):
    replayable = True
    targets: Tensor

    def __init__(self, channels: int, targets: tuple[int, ...], horizon: int, dropout: float) -> None:
        super().__init__()
        self.horizon, self.dropout = horizon, dropout
        self.register_buffer("targets", torch.tensor(targets), persistent=False)
        self.first, self.second = Lstm(channels, channels), Lstm(channels, channels)
        self.head = nn.Linear(channels, horizon * len(targets))
        keras_initialised(self)

    def predict_horizon(self, past: Tensor, noise: Noise) -> Tensor:
        states = noise.apply_dropout(self.first(past.transpose(0, 1))[0], self.dropout)
        last = noise.apply_dropout(self.second(states)[1][0], self.dropout)
        return self.head(last).unflatten(-1, (self.horizon, -1))

    def loss(self, windows: Tensor, noise: Noise) -> Tensor:
        forecast = self.predict_horizon(windows[:, : -self.horizon], noise)
        return (forecast - windows[:, -self.horizon :, self.targets]).square().mean((1, 2))

    def forward(self, windows: Tensor, noise: Noise) -> Tensor:
        return (self.predict_horizon(windows[:, :-1], noise)[:, 0] - windows[:, -1, self.targets]).abs()

    def create_optimizer(self, index: int, weights: list[Tensor], lr: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(weights, lr, eps=1e-7, fused=True)


@dataclass(kw_only=True, eq=False)
class NasaLstm(NeuralModel):
    """NASA's LSTM forecaster.

    Attributes:
        horizon: The steps that the training loss forecasts.
        dropout: The dropout rate.
        smoothing_span: The span in rows of an exponential moving average of the errors. 0 disables it.
    """

    batch_size: PositiveInt = 64
    lr: NonNegative = 1e-3
    min_delta: NonNegative = 3e-4
    restore_best: bool = False
    horizon: PositiveInt = 10
    dropout: DropoutRate = 0.3
    smoothing_span: NonNegativeInt = 0

    def build(self, channels: int) -> Network:
        return Forecaster(channels, self.scored, self.horizon, self.dropout)

    @property
    def span(self) -> int:
        return self.window + self.horizon

    @property
    def warmup(self) -> int:
        return self.window

    @property
    def streams(self) -> bool:
        return not self.smoothing_span

    def split_starts(self, data: TrainingData) -> tuple[np.ndarray, np.ndarray]:
        """If no rows are held out, as in Garg et al., it validates on a random quarter of the windows."""
        if data.with_validation:
            return super().split_starts(data)
        starts = np.random.default_rng(self.seed).permutation(list_window_starts(data.series, self.span, self.stride))
        return split_windows(data, starts, self.span, self.stride)

    def compute_errors_at(self, values: np.ndarray, first_row: int) -> np.ndarray:
        errors = super().compute_errors_at(values, first_row)
        if self.smoothing_span:
            errors[self.warmup :] = pd.DataFrame(errors[self.warmup :]).ewm(span=self.smoothing_span).mean()
        return errors
