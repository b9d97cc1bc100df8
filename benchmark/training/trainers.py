"""Trainers own the weights and optimizers of one network or of a model batch, and take the optimization steps."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor

from benchmark.core.exceptions import InputError
from benchmark.storage.arrays import select_prefix
from benchmark.training.network import Network, get_trainable_parameters
from benchmark.training.noise import Noise
from benchmark.training.state import Snapshot


@dataclass(frozen=True)
class Batch:
    """One mini-batch for the models with remaining windows, which are the first of their model batch."""

    windows: Tensor  # [model, batch, time, channel]
    sample_weights: Tensor  # [model, batch]: each window's weight in its model's loss, 0 for padding
    noise: Noise


class SingleTrainer:
    """Trains one network, which need not be stackable. It has the interface of `BatchedTrainer`."""

    def __init__(self, networks: Sequence[Network], lr: float) -> None:
        (self.network,) = networks
        modules = self.network.get_optimized_modules()
        self.weights = [list(get_trainable_parameters(module).values()) for module in modules]
        self.optimizers = [
            self.network.create_optimizer(index, weights, lr) for index, weights in enumerate(self.weights)
        ]

    def train_batch(self, batch: Batch) -> Tensor:
        losses = self.network.iterate_losses(batch.windows[0], batch.noise)
        for weights, optimizer, window_losses in zip(self.weights, self.optimizers, losses):
            loss = window_losses.mean()
            for weight, gradient in zip(weights, torch.autograd.grad(loss, weights, allow_unused=True)):
                weight.grad = None if gradient is None else gradient.contiguous()
            self.network.clip_gradients(weights)
            optimizer.step()
            optimizer.zero_grad()
        return loss.detach()

    def validate_batch(self, batch: Batch) -> Tensor:
        return self.network.compute_validation_loss(batch.windows[0], batch.noise).mean()

    def take_snapshot(self, model_index: int) -> Snapshot:
        return {name: value.clone() for name, value in self.network.state_dict().items()}.copy

    def keep_models(self, model_indices: list[int]) -> None:
        pass

    def get_optimizer_state(self, model_index: int) -> dict[str, Tensor]:
        return {f"{name}/{key}": value for name, state in self._iterate_states() for key, value in state.items()}

    def load_optimizer_state(self, model_index: int, tensors: dict[str, Tensor]) -> None:
        for name, state in self._iterate_states():
            state.update(select_prefix(name, tensors))

    def _iterate_states(self) -> Iterator[tuple[str, dict[str, Tensor]]]:
        names: dict[Tensor, str] = {weight: name for name, weight in self.network.named_parameters()}
        for index, (optimizer, weights) in enumerate(zip(self.optimizers, self.weights)):
            yield from ((f"{index}.{names[weight]}", optimizer.state[weight]) for weight in weights)


@dataclass
class _ParameterGroup:
    """The columns of a model batch's weight matrix that one optimizer updates."""

    shapes: dict[str, torch.Size]
    columns: slice
    rows: list[Tensor]  # one view of the matrix per model
    gradients: Tensor  # [model, column]
    optimizer: torch.optim.Optimizer


class BatchedTrainer:
    """Trains a model batch: networks of one shape, computed together by batched matrix products.

    Each model's state dict is flattened into one row of `weights`. An optimizer treats each row as a separate
    parameter, so each model has its own step count, and a model with no windows in a mini-batch is not updated.
    """

    def __init__(self, networks: Sequence[Network], lr: float) -> None:
        self.network = deepcopy(networks[0])
        tensors = self.network.state_dict(keep_vars=True)
        optimized = [set(get_trainable_parameters(module).values()) for module in self.network.get_optimized_modules()]
        self.optimizer_indices = {
            name: [index for index, weights in enumerate(optimized) if tensor in weights]
            for name, tensor in tensors.items()
        }
        # This order makes each optimizer's columns contiguous, also if consecutive optimizers share parameters.
        self.shapes = {name: tensors[name].shape for name in sorted(tensors, key=self.optimizer_indices.__getitem__)}
        state_dicts = (network.state_dict() for network in networks)
        self.weights = torch.stack(
            [torch.cat([state[name].flatten() for name in self.shapes]) for state in state_dicts]
        )
        self.slots = [self._locate_tensor(name) for name in self.shapes]
        self.groups = [self._create_group(index, lr) for index in range(len(optimized))]
        self.optimizers = [group.optimizer for group in self.groups]
        self.keep_models(list(range(len(networks))))

    def train_batch(self, batch: Batch) -> Tensor:
        """Take one step of each optimizer, and return each model's mean of the last loss, [model]."""
        model_count = len(batch.windows)
        if (fused_losses := self._run_fused_step(batch, self.groups[0].gradients)) is not None:
            self._step_optimizer(self.groups[0], model_count)
            return fused_losses
        views = self._bind_weights(model_count)
        for group, losses in zip(self.groups, self.network.iterate_losses(batch.windows, batch.noise)):
            gradients = torch.autograd.grad(losses, [views[name] for name in group.shapes], batch.sample_weights)
            torch.cat(
                [gradient.reshape(model_count, -1) for gradient in gradients], 1, out=group.gradients[:model_count]
            )
            self._step_optimizer(group, model_count)
        return torch.linalg.vecdot(losses.detach(), batch.sample_weights)

    def validate_batch(self, batch: Batch) -> Tensor:
        """Return each model's mean validation loss, [model]."""
        if (fused_losses := self._run_fused_step(batch, self.groups[0].gradients[:0])) is not None:
            return fused_losses
        self._bind_weights(len(batch.windows))
        losses = self.network.compute_validation_loss(batch.windows, batch.noise)
        return torch.linalg.vecdot(losses, batch.sample_weights)

    def take_snapshot(self, model_index: int) -> Snapshot:
        """Copy one model's current weights."""
        row, shapes = self.weights[model_index].clone(), self.shapes
        return lambda: _split_columns(row, shapes)

    def keep_models(self, model_indices: list[int]) -> None:
        """Remove all other models from the model batch. The weights move to new memory."""
        self.weights = self.weights[model_indices]
        self.views: dict[int, dict[str, Tensor]] = {}
        for group in self.groups:
            group.rows = [group.rows[index] for index in model_indices]
            group.gradients = self.weights.new_zeros(self.weights[:, group.columns].shape)
            for row, values, gradient in zip(group.rows, self.weights[:, group.columns], group.gradients):
                row.data, row.grad = values, gradient

    def get_optimizer_state(self, model_index: int) -> dict[str, Tensor]:
        """Return one model's state by "<optimizer index>.<parameter name>/<key>", which either trainer can load.

        A scalar, such as the step count, is repeated for each parameter.
        """
        return {
            f"{index}.{name}/{key}": tensor
            for index, group in enumerate(self.groups)
            for key, value in group.optimizer.state[group.rows[model_index]].items()
            for name, tensor in (
                _split_columns(value, group.shapes) if value.dim() else dict.fromkeys(group.shapes, value)
            ).items()
        }

    def load_optimizer_state(self, model_index: int, tensors: dict[str, Tensor]) -> None:
        """Load the result of `get_optimizer_state` into one model's optimizers."""
        for index, group in enumerate(self.groups):
            states = [select_prefix(f"{index}.{name}", tensors) for name in group.shapes]
            group.optimizer.state[group.rows[model_index]].update(
                (key, torch.cat([state[key].flatten() for state in states]) if value.dim() else value)
                for key, value in states[0].items()
            )

    def _locate_tensor(self, name: str) -> tuple[dict, str]:
        """Return the module's parameter or buffer dictionary that holds the state dict entry `name`, and its key."""
        path, _, key = name.rpartition(".")
        module = self.network.get_submodule(path)
        return module._parameters if key in module._parameters else module._buffers, key

    def _create_group(self, index: int, lr: float) -> _ParameterGroup:
        shapes = {name: shape for name, shape in self.shapes.items() if index in self.optimizer_indices[name]}
        ends = dict(zip(self.shapes, accumulate(shape.numel() for shape in self.shapes.values())))
        (first_name, first_shape), last_name = next(iter(shapes.items())), next(reversed(shapes))
        columns = slice(ends[first_name] - first_shape.numel(), ends[last_name])
        if columns.stop - columns.start != sum(shape.numel() for shape in shapes.values()):
            raise InputError(f"{type(self.network).__name__} is stackable, so only consecutive optimizers may overlap")
        rows = [row.data for row in self.weights[:, columns]]
        return _ParameterGroup(shapes, columns, rows, torch.empty(0), self.network.create_optimizer(index, rows, lr))

    def _bind_weights(self, model_count: int) -> dict[str, Tensor]:
        """Replace the tensors of `network` by views of the first `model_count` models' weights, and return those."""
        if model_count not in self.views:
            self.views[model_count] = {
                name: view.data.requires_grad_(bool(self.optimizer_indices[name]))
                for name, view in _split_columns(self.weights[:model_count], self.shapes).items()
            }
        for (tensors, key), view in zip(self.slots, self.views[model_count].values()):
            tensors[key] = view
        return self.views[model_count]

    def _run_fused_step(self, batch: Batch, gradients: Tensor) -> Tensor | None:
        return self.network.run_fused_step(batch.windows, batch.sample_weights, self.weights, gradients)

    def _step_optimizer(self, group: _ParameterGroup, model_count: int) -> None:
        group.optimizer.param_groups[0]["params"] = rows = group.rows[:model_count]
        for row in rows:
            self.network.clip_gradients([row])
        group.optimizer.step()


def _split_columns(flat: Tensor, shapes: dict[str, torch.Size]) -> dict[str, Tensor]:
    """Return views of the last axis of `flat` with the names and trailing shapes of `shapes`."""
    blocks = flat.split([shape.numel() for shape in shapes.values()], -1)
    return {name: block.view((*flat.shape[:-1], *shape)) for (name, shape), block in zip(shapes.items(), blocks)}
