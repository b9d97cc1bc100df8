"""The convolutional forecaster of TSB-AD (Liu and Paparrizos 2024), after DeepAnT (Munir et al. 2019)."""

from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field, PositiveInt
from torch import Tensor
from torch.nn import functional

from benchmark.models.forecasting import ForecastModel, OneStepForecaster
from benchmark.training.dense import Linear, concatenate_taps
from benchmark.training.hyperparameters import DropoutRate, ErrorsOrScore, NonNegative
from benchmark.training.network import Network
from benchmark.training.noise import Noise

TAPS = 3
WIDTHS = (32, 40)
MIN_WINDOW = 10  # two convolutions and poolings leave one step of this many


def _pool_steps(values: Tensor, size: int) -> Tensor:
    """Return the maximum over each `size` consecutive steps of `values` [..., time, feature]."""
    maps = values.flatten(0, -3)[:, None].permute(0, 3, 1, 2)  # a channels-last view, for which pooling is vectorized
    return functional.max_pool2d(maps, (1, size))[:, :, 0].mT.unflatten(0, values.shape[:-2])


class ConvolutionalForecaster(OneStepForecaster):
    stackable = replayable = True

    def __init__(self, channels: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.first, self.second = Linear(TAPS * channels, WIDTHS[0]), Linear(TAPS * WIDTHS[0], WIDTHS[1])
        self.hidden, self.head = Linear(2 * WIDTHS[1], WIDTHS[1]), Linear(WIDTHS[1], channels)

    def predict_row(self, past: Tensor, noise: Noise) -> Tensor:
        for layer in self.first, self.second:  # ReLU commutes with max pooling, after which it has half the values
            past = _pool_steps(layer(concatenate_taps(past, TAPS)), 2).relu()
        summary = torch.cat([past.mean(-2), _pool_steps(past, past.shape[-2]).squeeze(-2)], -1)
        return self.head(noise.apply_dropout(self.hidden(summary).relu(), self.dropout))


@dataclass(kw_only=True, eq=False)
class Cnn(ForecastModel):
    """The errors are squared forecast errors.

    Attributes:
        output: `errors` gives per-channel errors for any scoring function. `score` gives the published score.
        dropout: The dropout rate.
    """

    input_scaling = "standard"
    trains_together = True
    output: ErrorsOrScore = "errors"
    window: Annotated[int, Field(ge=MIN_WINDOW)] = 50
    lr: NonNegative = 8e-4
    max_epochs: PositiveInt = 50
    patience: PositiveInt | None = 3
    min_delta: NonNegative = 1e-4
    dropout: DropoutRate = 0.25

    def build(self, channels: int) -> Network:
        return ConvolutionalForecaster(channels, self.dropout)

    def get_lr_factor(self, epoch: int) -> float:
        return 0.75 ** (epoch // 5)
