"""GDN (Deng and Hooi 2021): forecasts each channel by attention over its neighbours in a learned graph."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from benchmark.models.forecasting import ForecastModel, OneStepForecaster
from benchmark.training.hyperparameters import DropoutRate, ErrorsOrScore, NonNegative
from benchmark.training.network import Network
from benchmark.training.noise import Noise, RowNoise
from benchmark.training.state import TrainingState

SMOOTHING_ROWS = 4
MIN_SPREAD = 0.01  # added to each channel's interquartile range
MAX_CALIBRATION_WINDOWS = 20_000


class BatchNorm(nn.Module):
    """A stackable `nn.BatchNorm1d` of values [(model,) feature, sample]."""

    mean: Tensor
    variance: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(size)), nn.Parameter(torch.zeros(size))
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.ones(size))

    def forward(self, values: Tensor) -> Tensor:
        mean, variance, weight, bias = (
            tensor.contiguous().view(-1) for tensor in (self.mean, self.variance, self.weight, self.bias)
        )
        outputs = functional.batch_norm(values.view(1, len(mean), -1), mean, variance, weight, bias, self.training)
        if self.training and not self.mean.is_contiguous():  # the running statistics were updated in a copy
            self.mean.copy_(mean.view_as(self.mean))
            self.variance.copy_(variance.view_as(self.variance))
        return outputs.view_as(values)


class GraphForecaster(OneStepForecaster):
    stackable = replayable = True

    def __init__(self, channels: int, window: int, hidden: int, neighbours: int, dropout: float) -> None:
        super().__init__()
        self.neighbour_count, self.dropout = min(neighbours, channels), dropout
        self.embeddings = nn.Parameter(nn.init.kaiming_uniform_(torch.empty(channels, hidden), a=5**0.5))
        self.projection = nn.Parameter(nn.init.xavier_uniform_(torch.empty(hidden, window)))
        bound = (6 / (1 + hidden)) ** 0.5  # Glorot, for one row each for the target and the source
        self.feature_attention = nn.Parameter(torch.empty(2, hidden).uniform_(-bound, bound))
        self.embedding_attention = nn.Parameter(torch.zeros(2, hidden))
        self.first_norm, self.second_norm = BatchNorm(hidden), BatchNorm(hidden)
        head = nn.Linear(hidden, 1)
        self.head_weight, self.head_bias = head.weight, head.bias

    def predict_row(self, past: Tensor, noise: Noise) -> Tensor:
        """The projection is linear, so attention runs on the raw windows. The batch is the last axis throughout."""
        *model_axis, batch_size, window, channels = past.shape
        series = past.transpose(-3, -1).contiguous()  # [..., channel, time, batch]
        unit = functional.normalize(self.embeddings.detach(), dim=-1)
        neighbours = (unit @ unit.mT).topk(self.neighbour_count).indices.flatten(-2)[..., None]

        def gather_neighbours(values: Tensor) -> Tensor:
            gathered = values.gather(-2, neighbours.expand(*neighbours.shape[:-1], values.shape[-1]))
            return gathered.unflatten(-2, (channels, -1))

        terms = (self.feature_attention @ self.projection).unsqueeze(-3) @ series
        target, source = (terms + (self.embeddings @ self.embedding_attention.mT)[..., None]).unbind(-2)
        weights = functional.leaky_relu(target.unsqueeze(-2) + gather_neighbours(source), 0.2).softmax(-2)
        inputs = gather_neighbours(series.flatten(-2)).unflatten(-1, (window, batch_size))
        aggregated = (weights.unsqueeze(-2) * inputs).sum(-3).transpose(-3, -2).flatten(-2)
        hidden = self.first_norm(self.projection @ aggregated).relu().unflatten(-1, (channels, batch_size))
        hidden = self.second_norm((hidden * self.embeddings.mT[..., None]).flatten(-2)).relu()
        # No mini-batch is padded in training, so the dropout mask may split the values into rows arbitrarily.
        hidden = noise.apply_dropout(hidden.view(*model_axis, batch_size, -1), self.dropout).view_as(hidden)
        return (self.head_weight @ hidden + self.head_bias[..., None]).view(*model_axis, channels, batch_size).mT


@dataclass(kw_only=True, eq=False)
class Gdn(ForecastModel):
    """The errors are absolute forecast errors. `output=score` gives the published score.

    That score normalizes each channel's error by its median and interquartile range on the training windows, averages
    it over four rows, and takes the maximum over channels. It stands in that channel's column, with zeros elsewhere.

    Attributes:
        output: `errors` gives per-channel errors for any scoring function. `score` gives the published score.
        hidden: The size of each channel's embedding.
        neighbours: The channels that each channel attends to, itself included. It is capped at the channel count.
        dropout: The dropout rate.
    """

    tiny: ClassVar[dict[str, Any]] = ForecastModel.tiny | {"window": 5, "hidden": 8, "max_epochs": 3}
    input_scaling = "range"
    drops_last_batch = True
    trains_together = True
    output: ErrorsOrScore = "errors"
    window: PositiveInt = 5
    batch_size: PositiveInt = 32
    lr: NonNegative = 1e-3
    max_epochs: PositiveInt = 30
    patience: PositiveInt | None = 15
    hidden: PositiveInt = 64
    neighbours: PositiveInt = 5
    dropout: DropoutRate = 0.2

    @property
    def warmup(self) -> int:
        return self.window + (SMOOTHING_ROWS - 1) * (self.output == "score")

    def build(self, channels: int) -> Network:
        return GraphForecaster(channels, self.window, self.hidden, self.neighbours, self.dropout)

    @torch.inference_mode()
    def finalize_network(self, states: list[TrainingState]) -> None:
        (state,) = states
        self.network = state.network
        if self.output == "score":
            starts = torch.tensor(state.training_starts[:: 1 + len(state.training_starts) // MAX_CALIBRATION_WINDOWS])
            windows = torch.tensor(state.series, device=self.torch_device).unfold(0, self.span, 1).mT
            noise = RowNoise(self.seed, range(0))
            errors = [self.network(windows[batch], noise) for batch in starts.split(self.inference_batch_size)]
            lower, median, upper = np.quantile(torch.cat(errors).sqrt().cpu().numpy(), [0.25, 0.5, 0.75], axis=0)
            self.constants |= {"error_median": median, "error_spread": upper - lower + MIN_SPREAD}

    def compute_chunk_errors(self, series: Tensor, noise: RowNoise) -> Tensor:
        errors = self.network.compute_series_errors(series, self.span, noise).sqrt()
        if self.output == "errors":
            return errors
        median, spread = (errors.new_tensor(self.constants[key]) for key in ("error_median", "error_spread"))
        deviations = ((errors - median) / spread)[:, list(self.scored)].unfold(0, SMOOTHING_ROWS, 1).mean(-1)
        maximum, channel = deviations.max(1, keepdim=True)
        return torch.zeros_like(deviations).scatter_(1, channel, maximum)
