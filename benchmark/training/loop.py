"""The training loop."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial

import numpy as np
import torch
from torch import Tensor

from benchmark.storage.arrays import add_prefix, select_prefix
from benchmark.training import checkpoints, graphs
from benchmark.training.noise import StreamNoise
from benchmark.training.state import TrainingConfig, TrainingState
from benchmark.training.trainers import Batch, BatchedTrainer, SingleTrainer

log = logging.getLogger(__name__)

LOG_INTERVAL_S = 10


class TrainingLoop:
    """Trains one network or one model batch.

    Args:
        states: Networks of one shape at the same epoch, in descending order of their training window count.
        span: The rows in a training window.
        config: The hyperparameters, which all networks share.
        device: The device to train on.
        state_checkpoints: Each state's checkpoint, or an empty mapping to save none.
    """

    def __init__(
        self,
        states: list[TrainingState],
        span: int,
        config: TrainingConfig,
        device: torch.device,
        state_checkpoints: Mapping[TrainingState, checkpoints.Checkpoint],
    ) -> None:
        self.states, self.span, self.config = states, span, config
        self.device, self.checkpoints = device, state_checkpoints
        self.uses_graphs = states[0].network.replayable and graphs.is_enabled(device)
        self.stacked, self.cancelled = len(states) > 1, False
        self.generators = {state: torch.Generator(device).manual_seed(state.seed) for state in states}
        self.offsets = dict(zip(states, np.cumsum([0, *(len(state.series) for state in states)])))
        series = torch.from_numpy(np.concatenate([state.series for state in states])).to(device)
        self.windows = series.flatten().unfold(0, span * series.shape[1], series.shape[1])

    def run(self) -> None:
        """Train until every network has stopped, or until the end of the epoch in which `cancelled` is set."""
        with graphs.use_capture_stream(self.device) if self.uses_graphs else nullcontext():
            self._create_trainer()
            self._run_epochs()

    def _run_epochs(self) -> None:
        started_at = logged_at = saved_at = time.monotonic()
        while self.active_states and not self.cancelled:
            epoch = len(self.active_states[0].losses)
            self._run_epoch(epoch)
            now = time.monotonic()
            if self.active_states and now - logged_at > LOG_INTERVAL_S:
                logged_at, loss = now, np.mean([state.losses[-1][0] for state in self.active_states])
                log.info("  epoch %d of at most %d, loss %.4g", epoch + 1, self.config.max_epochs, loss)
            if self.checkpoints and now - (saved_at if self.active_states else started_at) >= checkpoints.INTERVAL_S:
                saved_at = now
                self._save_checkpoints()

    def _create_trainer(self) -> None:
        self.active_states = list(self.states)
        networks = [state.network.to(self.device) for state in self.states]
        self.trainer = (BatchedTrainer if self.stacked else SingleTrainer)(networks, self.config.lr)
        self._reset_step()
        if epoch_count := len(self.states[0].losses):
            log.info("  resuming after epoch %d", epoch_count)
            for index, state in enumerate(self.states):
                tensors, state.restored_tensors = state.restored_tensors, {}
                for name, generator in self._get_generators(state).items():
                    generator.set_state(tensors[name])
                optimizer_state = {
                    name: value.to(self.device) for name, value in select_prefix("optimizer", tensors).items()
                }
                self.trainer.load_optimizer_state(index, optimizer_state)

    def _save_checkpoints(self) -> None:
        for index, state in enumerate(self.active_states):
            tensors = {name: generator.get_state() for name, generator in self._get_generators(state).items()}
            tensors |= add_prefix("optimizer", self.trainer.get_optimizer_state(index))
            self.checkpoints[state].save(state, self.trainer.take_snapshot(index)(), tensors)
        for state in self.states:
            if state.finished:
                self.checkpoints[state].save(state, state.network.state_dict(), {})

    def _get_generators(self, state: TrainingState) -> dict[str, torch.Generator]:
        """A network that is not stackable can also draw from torch's default generator, as nn.Dropout does."""
        on_gpu = self.device.type == "cuda"
        default = torch.cuda.default_generators[self.windows.device.index] if on_gpu else torch.default_generator
        return {"generator": self.generators[state]} | ({} if state.network.stackable else {"default": default})

    def _run_epoch(self, epoch: int) -> None:
        states, trainer, config = self.active_states, self.trainer, self.config
        self._scale_learning_rate(config.get_lr_factor(epoch))
        trainer.network.start_epoch(epoch)
        trainer.network.train()
        # States with the same seed and windows, such as the channels of a UAE, share one permutation.
        distinct_states = {(state.seed, id(state.training_starts)): state for state in states}
        starts = {key: state.sample_epoch_starts(config) for key, state in distinct_states.items()}
        training_losses = self._run_batches([starts[state.seed, id(state.training_starts)] for state in states])
        validation_losses: Sequence[float | None] = [None] * len(states)
        if config.patience:
            trainer.network.eval()
            with torch.no_grad():
                validation_losses = self._run_batches([state.validation_starts for state in states])
        active_indices = [
            index
            for index, state in enumerate(states)
            if not state.end_epoch(
                training_losses[index], validation_losses[index], config, partial(trainer.take_snapshot, index)
            )
        ]
        self.active_states = [states[index] for index in active_indices]
        if 0 < len(active_indices) < len(states):
            trainer.keep_models(active_indices)
            self._reset_step()

    def _scale_learning_rate(self, factor: float) -> None:
        for optimizer in self.trainer.optimizers:
            for group in optimizer.param_groups:
                if group["lr"] != (lr := factor * group.setdefault("initial_lr", group["lr"])):
                    group["lr"] = lr
                    self._reset_step()

    def _reset_step(self) -> None:
        """Discard any captured CUDA graphs, which fix the weights' addresses and the learning rate."""
        step = partial(_run_step, self.trainer, self.windows, self.span)
        self.step = graphs.GraphReplayer(step, self.trainer.optimizers) if self.uses_graphs else step

    def _run_batches(self, starts: list[np.ndarray]) -> list[float]:
        """Train or validate each model on the windows at its `starts`, and return its mean loss."""
        batch_size, window_counts = self.config.batch_size, np.array([len(model_starts) for model_starts in starts])
        step_count = -(-window_counts.max() // batch_size)
        batch_sizes = (window_counts - batch_size * np.arange(step_count)[:, None]).clip(0, batch_size)  # [step, model]
        indices = self._get_window_indices(starts, step_count * batch_size).view(len(starts), step_count, batch_size)
        device_sizes = torch.from_numpy(batch_sizes).to(self.device)[..., None]
        sample_weights = (torch.arange(batch_size, device=self.device) < device_sizes) / device_sizes.clamp(min=1)
        generators = [self.generators[state] for state in self.active_states]
        losses = torch.zeros(batch_sizes.shape, device=self.device)
        for step, sizes in enumerate(batch_sizes):
            model_count, width = np.flatnonzero(sizes)[-1] + 1, sizes.max()
            noise = StreamNoise(generators, sizes, self.stacked, self.trainer.network.training)
            losses[step, :model_count] = self.step(
                indices[:model_count, step, :width], sample_weights[step, :model_count, :width], noise
            )
        return ((losses.cpu().numpy() * batch_sizes).sum(0) / window_counts).tolist()

    def _get_window_indices(self, starts: list[np.ndarray], length: int) -> Tensor:
        """Return indices [model, length] into `windows`. An array that models share is copied to the device once."""
        _, first_indices, inverse = np.unique(list(map(id, starts)), return_index=True, return_inverse=True)
        distinct_starts = np.stack([np.resize(starts[index], length) for index in first_indices])
        offsets = np.array([self.offsets[state] for state in self.active_states])
        indices, selection, shifts = (
            torch.from_numpy(array).to(self.device) for array in (distinct_starts, inverse, offsets)
        )
        return indices[selection].add_(shifts[:, None])


def _run_step(
    trainer: SingleTrainer | BatchedTrainer,
    windows: Tensor,
    span: int,
    indices: Tensor,
    sample_weights: Tensor,
    noise: StreamNoise,
) -> Tensor:
    batch = Batch(windows.index_select(0, indices.flatten()).view(*indices.shape, span, -1), sample_weights, noise)
    return trainer.train_batch(batch) if noise.training else trainer.validate_batch(batch)
