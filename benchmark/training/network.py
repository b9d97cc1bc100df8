"""The interface between a network and the training loop."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import ClassVar

import torch
from torch import Tensor, nn

from benchmark.training.noise import Noise


class Network(nn.Module):
    """A torch module with its loss. A subclass implements `loss` and `forward` on windows [batch, time, channel].

    Attributes:
        stackable: Whether the network can train in a model batch. It must then also run with a leading model axis on
            the windows and on each float32 tensor of its state dict, and draw all random numbers from `noise`.
            Non-persistent buffers are shared by all models of the batch.
        replayable: Whether a training step can be captured in a CUDA graph. It must then copy no value between host
            and device, and depend on no Python value that changes, such as `epoch`.
        epoch: The zero-based index of the current training epoch.
    """

    stackable: ClassVar[bool] = False
    replayable: ClassVar[bool] = False
    epoch = 0

    def loss(self, windows: Tensor, noise: Noise) -> Tensor:
        """Return the training loss of each window, [batch]."""
        raise NotImplementedError

    def forward(self, windows: Tensor, noise: Noise) -> Tensor:
        """Return the errors of each window's last step, [batch, channel]."""
        raise NotImplementedError

    def compute_series_errors(self, series: Tensor, window: int, noise: Noise) -> Tensor:
        """Return `forward` of every window of `series` [time, channel]. Override it to share work between windows."""
        return self(series.unfold(0, window, 1).mT, noise)

    def compute_validation_loss(self, windows: Tensor, noise: Noise) -> Tensor:
        """Return the loss of each window that early stopping monitors, [batch]."""
        return self.loss(windows, noise)

    def start_epoch(self, epoch: int) -> None:
        """Set `epoch`. A replayable network whose loss depends on it overrides this to update a buffer in place."""
        self.epoch = epoch

    def get_optimized_modules(self) -> list[nn.Module]:
        """Return one module per optimizer. Consecutive modules may share parameters."""
        return [self]

    def iterate_losses(self, windows: Tensor, noise: Noise) -> Iterator[Tensor]:
        """Yield one loss [batch] per optimizer. Each optimizer takes its step before the next loss is computed."""
        yield self.loss(windows, noise)

    def run_fused_step(
        self, windows: Tensor, sample_weights: Tensor, weights: Tensor, gradients: Tensor
    ) -> Tensor | None:
        """Compute a model batch's losses and gradients without autograd, or return None if no kernel applies.

        Args:
            windows: [model, batch, time, channel].
            sample_weights: Each window's weight in its model's loss, [model, batch].
            weights: The flattened parameters, [model, parameter].
            gradients: The output buffer, shaped as `weights`. It has no rows during validation.
        """
        return None

    def create_optimizer(self, index: int, weights: list[Tensor], lr: float) -> torch.optim.Optimizer:
        """Return the optimizer for the `weights` of `get_optimized_modules()[index]`."""
        return torch.optim.Adam(weights, lr, fused=True)

    def clip_gradients(self, weights: list[Tensor]) -> None:
        """Clip the gradients of one model's `weights` in place. By default nothing is clipped."""


def get_trainable_parameters(module: nn.Module) -> dict[str, Tensor]:
    """Return the parameters that require gradients, by name."""
    return {name: weight for name, weight in module.named_parameters() if weight.requires_grad}


def stack_networks(networks: Sequence[Network]) -> Network:
    """Return one network whose parameters are those of `networks`, stacked along a leading model axis."""
    stacked = deepcopy(networks[0])
    for name, weight in stacked.named_parameters():
        weight.data = torch.stack([network.get_parameter(name).data for network in networks])
    return stacked
