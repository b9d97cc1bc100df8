"""Models that reconstruct whole windows and score them after reverse windowing (Correia et al. 2024)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor

from benchmark.models.reverse_windowing import Reverse, ReverseWindowModel, StepwiseNetwork
from benchmark.training.hyperparameters import NonNegative
from benchmark.training.layers import compute_gaussian_nll
from benchmark.training.noise import Noise


class Reconstructor(StepwiseNetwork):
    """A network that reconstructs windows [batch, time, channel].

    A subclass implements `decode_windows` for a Gaussian decoder, or else `outputs`, `score` and `loss`.
    """

    amsgrad: ClassVar[bool] = False

    def decode_windows(self, windows: Tensor, noise: Noise) -> tuple[Tensor, Tensor, Tensor]:
        """Return the mean and the log-variance of each value, and each window's regularization term [batch]."""
        raise NotImplementedError

    def outputs(self, windows: Tensor, noise: Noise) -> Tensor:
        """Return the outputs [batch, time, feature] to merge across windows: by default the mean and the variance."""
        mean, log_variance, _ = self.decode_windows(windows, noise)
        return torch.cat([mean, log_variance.exp()], -1)

    def score(self, values: Tensor, outputs: Tensor) -> Tensor:
        """Return the reconstruction error of each element of `values` [..., channel], given the merged `outputs`."""
        mean, variance = outputs.chunk(2, -1)
        return compute_gaussian_nll(values, mean, variance.log())

    def loss(self, windows: Tensor, noise: Noise) -> Tensor:
        mean, log_variance, regulariser = self.decode_windows(windows, noise)
        return compute_gaussian_nll(windows, mean, log_variance).sum((1, 2)) + regulariser

    def compute_validation_loss(self, windows: Tensor, noise: Noise) -> Tensor:
        return self.score(windows, self.outputs(windows, noise)).sum((1, 2))

    def create_optimizer(self, index: int, weights: list[Tensor], lr: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(weights, lr, eps=1e-7, amsgrad=self.amsgrad, fused=True)


@dataclass(kw_only=True, eq=False)
class ReconstructionModel(ReverseWindowModel):
    """A model whose network is a `Reconstructor`, with the training settings of Correia et al."""

    output = "score"
    tiny: ClassVar[dict[str, Any]] = ReverseWindowModel.tiny | {"max_epochs": 3, "hidden": 8}
    batch_size: PositiveInt = 1024
    lr: NonNegative = 1e-3
    max_epochs: PositiveInt = 10_000
    patience: PositiveInt | None = 250
    reverse: Reverse = "mean"
