"""Ridge regression of each channel on its own past, solved in closed form."""

from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from benchmark.core.entity import TrainingData
from benchmark.models.closed_form import ChannelwiseModel
from benchmark.training.hyperparameters import Ridge

MAX_WINDOWS = 20_000
NEXT_STEP_FRACTION = 0.3  # the fraction of the window that the one-step forecast reads


@dataclass
class LinearForecaster(ChannelwiseModel):
    """One error per channel and horizon.

    Attributes:
        horizons: How far ahead to forecast, as fractions of `window`. 0 means one step.
        ridge: The L2 penalty on the regression weights.
    """

    horizons: tuple[Annotated[float, Field(ge=0, le=0.9)], ...] = (0.1,)
    ridge: Ridge = 1e-4

    @property
    def errors_per_channel(self) -> int:
        return len(self.horizons)

    def fit(self, data: TrainingData, seed: int) -> None:
        starts = torch.from_numpy(self.sample_starts(data, MAX_WINDOWS))
        filters = torch.zeros(len(self.scored), self.window, self.errors_per_channel, dtype=torch.float64)
        filters[:, -1] = 1
        for channel_filters, series in zip(filters, self.center_channels(data.series.values)):
            windows = series.double().unfold(0, self.window, 1).index_select(0, starts)
            moments = windows.T @ windows / len(windows)
            for index, horizon in enumerate(self.horizons):
                end = self.window - min(max(1, round(horizon * self.window)), self.warmup)
                past = slice(0 if horizon else max(0, end - max(1, round(NEXT_STEP_FRACTION * self.window))), end)
                penalised = moments[past, past] + self.ridge * torch.eye(past.stop - past.start)
                channel_filters[past, index] = -torch.linalg.solve(penalised, moments[past, -1])
        self.filters = filters.float().numpy()

    def compute_window_errors(self, windows: Tensor, first_training_row: int | None) -> Tensor:
        return (windows.contiguous() @ torch.from_numpy(self.filters)).abs_()
