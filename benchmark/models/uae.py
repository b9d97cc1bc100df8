"""The univariate autoencoder, Garg et al.'s best model: one small network for each scored channel."""

from dataclasses import dataclass

import numpy as np
from pydantic import PositiveInt
from torch import Tensor

from benchmark.core.entity import TrainingData
from benchmark.models.fc_ae import Autoencoder
from benchmark.models.neural import NeuralModel
from benchmark.models.windows import copy_repeated_errors
from benchmark.storage.fingerprint import compute_digest
from benchmark.training.hyperparameters import NonNegative
from benchmark.training.model_batching import get_max_model_count
from benchmark.training.network import Network, stack_networks
from benchmark.training.noise import RowNoise
from benchmark.training.state import TrainingState


def _stack_for_inference(networks: list[Network]) -> Network:
    """Return one stacked network for all channels, without the outputs that only the loss reads."""
    stacked = stack_networks(networks)
    assert isinstance(stacked, Autoencoder)
    stacked.layers.keep_last_outputs(1)
    return stacked


@dataclass(kw_only=True, eq=False)
class Uae(NeuralModel):
    """The univariate autoencoder.

    Attributes:
        code: The width of each autoencoder's bottleneck.
    """

    trains_together = True
    batch_size: PositiveInt = 256
    lr: NonNegative = 1e-3
    code: PositiveInt = 5

    def build(self, channels: int) -> Network:
        return Autoencoder(self.window, self.code)

    def transform_inputs(self, values: np.ndarray) -> np.ndarray:
        return values if len(self.scored) == values.shape[1] else values[:, self.scored]

    def create_training_states(self, data: TrainingData) -> list[TrainingState]:
        """All channels start from the same weights, so those with the same values share one network."""
        starts, states = self.split_starts(data), {}
        self._channel_networks = []
        for column in self.get_training_inputs(data).T:
            key = compute_digest(column)
            if key not in states:
                states[key] = self.create_training_state(column[:, None], *starts)
            self._channel_networks.append(states[key].network)
        return list(states.values())

    def finalize_network(self, states: list[TrainingState]) -> None:
        self.network = _stack_for_inference(self._channel_networks)

    def build_unfitted_network(self) -> Network:
        return _stack_for_inference([self.build(1)] * self.channels)

    def capacity(self, data: TrainingData) -> int:
        self.bind_data(data, 0)
        return max(
            1, 4 * get_max_model_count(self.build(1), self.batch_size * self.window, self.torch_device) // self.channels
        )

    def compute_chunk_errors(self, series: Tensor, noise: RowNoise) -> Tensor:
        assert isinstance(self.network, Autoencoder)
        output = self.network.layers(series.T.contiguous().unfold(1, self.window, 1).contiguous())
        return (output.squeeze(-1).T - series[self.warmup :]).abs_()

    def copy_repeated_errors(self, errors: np.ndarray, changed: np.ndarray) -> None:
        for channel in np.flatnonzero((~changed).sum(0) >= self.window):
            copy_repeated_errors(errors[:, channel], changed[:, channel], self.window)
