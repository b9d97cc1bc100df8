"""The base class of neural models: windows, input scaling, seeding, devices, inference and serialization."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import PositiveInt

from benchmark.core.entity import TrainingData
from benchmark.core.settings import DATASET_STRIDE, DATASET_WINDOW
from benchmark.models.base import Model
from benchmark.models.windows import copy_repeated_errors, list_window_starts, require_rows, split_windows
from benchmark.storage.arrays import Arrays, add_prefix, select_prefix
from benchmark.training.checkpoints import Checkpoint
from benchmark.training.devices import select_device
from benchmark.training.model_batching import get_max_model_count, train_networks
from benchmark.training.network import Network
from benchmark.training.noise import RowNoise
from benchmark.training.state import TrainingConfig, TrainingState


@contextmanager
def _use_seed(seed: int) -> Iterator[None]:
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        yield


@dataclass(kw_only=True, eq=False)
class NeuralModel(TrainingConfig, Model):
    """A model that trains a `Network` on sliding windows. A subclass adds its settings and implements `build`.

    Attributes:
        window: The rows in an input window.
        stride: The rows between the starts of consecutive training windows. Inference uses every window.
        input_scaling: A further scaling by the fit rows' statistics, for a network that requires one: `standard` gives
            mean 0 and standard deviation 1, and `range` gives [0, 1]. A constant channel is only shifted.
        inference_batch_size: The windows per forward pass at inference.
    """

    tiny: ClassVar[dict[str, Any]] = {"window": 16, "stride": 2, "max_epochs": 6, "batch_size": 32, "lr": 0.01}
    input_scaling: ClassVar[Literal["standard", "range"] | None] = None
    supports_gpu = True
    inference_batch_size = 512
    window: PositiveInt = DATASET_WINDOW
    stride: PositiveInt = DATASET_STRIDE

    def __post_init__(self) -> None:
        super().__post_init__()
        self._losses: list[list[tuple[float, float | None]]] = []

    @abstractmethod
    def build(self, channels: int) -> Network:
        """Return a new network for `channels` input channels. It may read `self.scored` and `self.constants`."""

    def fit_constants(self, data: TrainingData) -> Arrays:
        """Return arrays computed in closed form before training. They become `self.constants`, and are saved."""
        if not self.input_scaling:
            return {}
        values = data.series.values
        offset, scale = values.min(0), np.ptp(values, axis=0)
        is_constant = scale == 0
        if self.input_scaling == "standard":
            offset, scale = np.where(is_constant, offset, values.mean(0, dtype=float)), values.std(0, dtype=float)
        return {"offset": offset.astype(np.float32), "scale": np.where(is_constant, 1, scale).astype(np.float32)}

    def transform_inputs(self, values: np.ndarray) -> np.ndarray:
        """Return the network's inputs [time, feature] for `values` [time, channel]."""
        return (values - self.constants["offset"]) / self.constants["scale"] if self.input_scaling else values

    def finalize_network(self, states: list[TrainingState]) -> None:
        """Set `self.network` from the trained `states`."""
        self.network = states[0].network

    def compute_warmup_errors(self, values: np.ndarray) -> np.ndarray | float:
        """Return the placeholder errors of `values`, the first `warmup` rows of a sequence."""
        return 0

    @property
    def span(self) -> int:
        """The rows in a training window: `window`, and any rows that the loss uses beyond it."""
        return self.window

    @property
    def warmup(self) -> int:
        return self.window - 1

    @property
    def losses(self) -> list[list[tuple[float, float | None]]]:
        return self._losses

    @property
    def torch_device(self) -> torch.device:
        return torch.device(select_device(self.device))

    @property
    def device_name(self) -> str:
        return torch.cuda.get_device_name(self.torch_device) if self.torch_device.type == "cuda" else "cpu"

    def fit(self, data: TrainingData, seed: int) -> None:
        self.fit_together([(self, data, seed)])

    @classmethod
    def fit_together(cls, fits: Sequence[tuple[Self, TrainingData, int]]) -> None:
        states_by_model = {
            model: model.create_training_states(model.bind_data(data, seed)) for model, data, seed in fits
        }
        first = fits[0][0]
        checkpoints = {
            state: Checkpoint(model.scratch[0], f"{model.scratch[1]}-{first.torch_device.type}-{index}")
            for model, states in states_by_model.items()
            if model.scratch
            for index, state in enumerate(states)
        }
        all_states = [state for states in states_by_model.values() for state in states]
        train_networks(all_states, first.span, first, first.torch_device, checkpoints)
        for model, states in states_by_model.items():
            model._losses = [state.losses for state in states]
            model.finalize_network(states)

    def capacity(self, data: TrainingData) -> int:
        if not self.trains_together:
            return 1
        self.bind_data(data, 0)
        with torch.device("meta"):
            network = self.build(self.channels)
        return get_max_model_count(network, self.batch_size * self.span * self.channels, self.torch_device)

    def bind_data(self, data: TrainingData, seed: int) -> TrainingData:
        """Set the attributes that `build` may read, and return `data`."""
        self.seed, self.scored, self.constants = seed, data.scored, self.fit_constants(data)
        self.channels = self.transform_inputs(data.series.values[:1]).shape[1]
        return data

    def create_training_states(self, data: TrainingData) -> list[TrainingState]:
        """Return one state per network to train."""
        return [self.create_training_state(self.get_training_inputs(data), *self.split_starts(data))]

    def get_training_inputs(self, data: TrainingData) -> np.ndarray:
        """Return the rows that `split_starts` indexes. Only early stopping reads the validation rows."""
        return self.transform_inputs((data.all_rows if self.patience else data.series).values)

    def create_training_state(
        self, series: np.ndarray, training_starts: np.ndarray, validation_starts: np.ndarray
    ) -> TrainingState:
        """Return the state of a new, seeded network for `series` [time, feature]."""
        with _use_seed(self.seed):
            network = self.build(series.shape[1])
        return TrainingState(network, np.asarray(series, np.float32), training_starts, validation_starts, self.seed)

    def split_starts(self, data: TrainingData) -> tuple[np.ndarray, np.ndarray]:
        """Return the first rows of the training windows and of the validation windows."""
        starts = list_window_starts(data.series, self.span, self.stride)
        return split_windows(data, starts, self.span, self.stride) if self.patience else (starts, starts[:0])

    def errors(self, values: np.ndarray) -> np.ndarray:
        return self.compute_errors_at(values, 0)

    def compute_errors_at(self, values: np.ndarray, first_row: int) -> np.ndarray:
        require_rows(values, self.warmup + 1)
        warmup, series = self.warmup, self.transform_inputs(values)
        errors = np.empty(0)
        for start in range(warmup, len(series), self.inference_batch_size):
            stop = min(start + self.inference_batch_size, len(series))
            noise = RowNoise(self.seed, range(first_row + start, first_row + stop))
            with torch.inference_mode():
                chunk = torch.tensor(series[start - warmup : stop], dtype=torch.float32, device=self.torch_device)
                chunk_errors = self.compute_chunk_errors(chunk, noise).cpu().numpy()
            if start == warmup:
                errors = np.empty((len(series), *chunk_errors.shape[1:]), np.float32)
            errors[start:stop] = chunk_errors
        errors[:warmup] = self.compute_warmup_errors(values[:warmup])
        if not noise.draw_count and len(series) > warmup + 1:
            self.copy_repeated_errors(errors[warmup:], series[1:] != series[:-1])
        return errors

    def compute_chunk_errors(self, series: torch.Tensor, noise: RowNoise) -> torch.Tensor:
        """Return the errors of the rows of `series` [time, feature] after its first `warmup`."""
        return self.network.compute_series_errors(series, self.warmup + 1, noise)

    def copy_repeated_errors(self, errors: np.ndarray, changed: np.ndarray) -> None:
        """Give consecutive equal windows equal `errors`. `changed[t]` marks the features that differ in row t + 1."""
        copy_repeated_errors(errors, np.asarray(changed.any(1)), self.warmup + 1)

    def state(self) -> Arrays:
        weights = {name: value.cpu().numpy() for name, value in self.network.state_dict().items()}
        metadata = {"numbers": np.array([self.seed, self.channels]), "scored": np.array(self.scored)}
        return metadata | add_prefix("fixed", self.constants) | add_prefix("network", weights)

    def load_state(self, state: Arrays) -> None:
        self.seed, self.channels = state["numbers"].tolist()
        self.scored, self.constants = tuple(state["scored"].tolist()), select_prefix("fixed", state)
        with _use_seed(self.seed):
            self.network = self.build_unfitted_network()
        self.network.load_state_dict(
            {name: torch.tensor(value) for name, value in select_prefix("network", state).items()}
        )
        self.network.to(self.torch_device).eval()

    def build_unfitted_network(self) -> Network:
        """Return a network of the fitted network's shape, to load saved weights into."""
        return self.build(self.channels)
