"""The base classes of networks that forecast a row from the `window` rows before it."""

from dataclasses import dataclass

from torch import Tensor

from benchmark.models.neural import NeuralModel
from benchmark.training.dense import compute_mse
from benchmark.training.network import Network
from benchmark.training.noise import Noise


class OneStepForecaster(Network):
    """Its windows end with the row to forecast. The loss and the errors are squared errors."""

    def predict_row(self, past: Tensor, noise: Noise) -> Tensor:
        """Return the forecast [..., channel] of the row after `past` [..., time, channel]."""
        raise NotImplementedError

    def loss(self, windows: Tensor, noise: Noise) -> Tensor:
        return compute_mse(self.predict_row(windows[..., :-1, :], noise), windows[..., -1, :])

    def forward(self, windows: Tensor, noise: Noise) -> Tensor:
        return (self.predict_row(windows[..., :-1, :], noise) - windows[..., -1, :]).square()


@dataclass(kw_only=True, eq=False)
class ForecastModel(NeuralModel):
    """A model whose network is a `OneStepForecaster`."""

    @property
    def span(self) -> int:
        return self.window + 1

    @property
    def warmup(self) -> int:
        return self.window
