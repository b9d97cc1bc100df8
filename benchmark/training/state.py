"""The hyperparameters of the training loop, and the state of one network during training."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np
from pydantic import PositiveInt
from torch import Tensor

from benchmark.core.exceptions import DivergedError
from benchmark.core.settings import Validated
from benchmark.training.hyperparameters import NonNegative
from benchmark.training.network import Network

type Snapshot = Callable[[], dict[str, Tensor]]  # holds a copy of the weights, and builds their state dict on demand


@dataclass(kw_only=True, eq=False)
class TrainingConfig(Validated):
    """The hyperparameters of the training loop.

    Attributes:
        batch_size: Windows per mini-batch.
        lr: The initial learning rate.
        max_epochs: The maximum number of epochs.
        patience: Stop after this many epochs without improvement of the validation loss. None disables validation.
        min_delta: The smallest decrease of the validation loss that counts as an improvement.
        shuffle: Whether each epoch permutes the training windows.
        stop_against: Whether an improvement is measured against the `best` or the `previous` validation loss.
        restore_best: Whether to keep the weights of the epoch with the lowest validation loss, not the last weights.
    """

    drops_last_batch: ClassVar[bool] = False  # for a loss that depends on batch statistics
    batch_size: PositiveInt = 128
    lr: NonNegative = 1e-4
    max_epochs: PositiveInt = 100
    patience: PositiveInt | None = 10
    min_delta: NonNegative = 0
    shuffle: bool = True
    stop_against: Literal["best", "previous"] = "best"
    restore_best: bool = True

    def get_lr_factor(self, epoch: int) -> float:
        """Return the multiplier of `lr` in the zero-based `epoch`."""
        return 1

    def get_epoch_size(self, window_count: int) -> int:
        """Return how many of the `window_count` training windows one epoch uses."""
        if self.drops_last_batch and window_count > self.batch_size:
            return window_count - window_count % self.batch_size
        return window_count

    def get_selection_loss(self, training_loss: float, validation_loss: float | None) -> float | None:
        """Return the loss by which `restore_best` compares epochs, or None to keep the last weights."""
        return validation_loss


@dataclass(eq=False)
class TrainingState:
    """One network with its data, its seed and its early-stopping state."""

    network: Network
    series: np.ndarray  # float32 [time, channel]
    training_starts: np.ndarray  # the first row of each training window
    validation_starts: np.ndarray
    seed: int
    losses: list[tuple[float, float | None]] = field(default_factory=list)  # training and validation, per epoch
    best_snapshot: Snapshot = dict
    best_loss: float = math.inf
    reference_loss: float = math.inf  # the validation loss that the next epoch must improve on
    stale_epochs: int = 0
    finished: bool = False
    restored_tensors: dict[str, Tensor] = field(default_factory=dict)  # a checkpoint's optimizer and generator state

    def sample_epoch_starts(self, config: TrainingConfig) -> np.ndarray:
        """Return the first rows of the next epoch's training windows, in training order."""
        starts = self.training_starts
        if config.shuffle:
            starts = np.random.default_rng([self.seed, len(self.losses)]).permutation(starts)
        return starts[: config.get_epoch_size(len(starts))]

    def end_epoch(
        self,
        training_loss: float,
        validation_loss: float | None,
        config: TrainingConfig,
        take_snapshot: Callable[[], Snapshot],
    ) -> bool:
        """Record an epoch's losses. If training stops here, load the final weights into `network` and return True."""
        self.losses.append((training_loss, validation_loss))
        if not math.isfinite(training_loss + (validation_loss or 0)):
            raise DivergedError(f"the model diverged: its loss was not finite in epoch {len(self.losses)}")
        if validation_loss is not None:
            improved = validation_loss < self.reference_loss - config.min_delta
            self.stale_epochs = 0 if improved else self.stale_epochs + 1
            if improved or config.stop_against == "previous":
                self.reference_loss = validation_loss
        selection_loss = config.get_selection_loss(training_loss, validation_loss)
        if config.restore_best and selection_loss is not None and selection_loss < self.best_loss:
            self.best_loss, self.best_snapshot = selection_loss, take_snapshot()
        if len(self.losses) < config.max_epochs and self.stale_epochs != config.patience:
            return False
        self.network.load_state_dict(self.best_snapshot() or take_snapshot()())
        self.network.eval()
        self.best_snapshot, self.finished = dict, True
        return True
