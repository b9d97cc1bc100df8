"""Anomaly Transformer (Xu et al. 2022): weights reconstruction errors by how local each step's attention is."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from benchmark.core.exceptions import InputError
from benchmark.models.reverse_windowing import ReverseWindowModel, StepwiseNetwork
from benchmark.training.hyperparameters import ErrorsOrScore, NonNegative
from benchmark.training.layers import WindowEmbedding
from benchmark.training.network import Network
from benchmark.training.noise import Noise

EPSILON = 1e-4  # added to probabilities before their logarithm
MIN_LOG_WEIGHT = -60  # smaller step weights would underflow in float32, and their scores would tie at 0


class AnomalyAttentionLayer(nn.Module):
    def __init__(self, hidden: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.out = (nn.Linear(hidden, hidden) for _ in range(4))
        self.prior_scale = nn.Linear(hidden, heads)
        self.feedforward = nn.Sequential(nn.Linear(hidden, hidden), nn.GELU(), nn.Linear(hidden, hidden))
        self.first_norm, self.second_norm = nn.LayerNorm(hidden), nn.LayerNorm(hidden)

    def forward(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """Return the new `states` [batch, time, hidden], and each step's association discrepancy [batch, time].

        The discrepancy's gradient is reversed towards the attention. Minimizing it then moves the prior towards the
        attention and the attention away from the prior, as the authors' two losses do, at a quarter of their cost.
        """
        query, key, value = (
            layer(states).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        attention = (query * query.shape[-1] ** -0.5 @ key.mT).softmax(-1)
        sigma = 3 ** ((5 * self.prior_scale(states)).sigmoid() + 1e-5).mT[..., None] - 1
        steps = torch.arange(states.shape[1], dtype=states.dtype, device=states.device)
        prior = ((steps[:, None] - steps).square() * (-0.5 / sigma.square())).softmax(-1)
        adversary = attention.view_as(attention)
        if adversary.requires_grad:
            adversary.register_hook(torch.neg)
        # KL(p, q) + KL(q, p) = Σ (p - q) ln(p / q)
        discrepancy = ((adversary - prior) * ((adversary + EPSILON) / (prior + EPSILON)).log()).sum(-1).mean(1)
        states = self.first_norm(states + self.out((attention @ value).transpose(1, 2).flatten(2)))
        return self.second_norm(states + self.feedforward(states)), discrepancy


class AssociationTransformer(StepwiseNetwork):
    def __init__(self, channels: int, settings: "AnomalyTransformer") -> None:
        super().__init__()
        self.discrepancy_weight, self.temperature = settings.discrepancy_weight, settings.temperature
        self.weights_errors = settings.output == "score"
        self.embedding = WindowEmbedding(channels, settings.hidden, settings.window)
        self.layers = nn.ModuleList(
            AnomalyAttentionLayer(settings.hidden, settings.heads) for _ in range(settings.layers)
        )
        self.norm, self.head = nn.LayerNorm(settings.hidden), nn.Linear(settings.hidden, channels)

    def compute_terms(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the squared errors [batch, time, channel] and the discrepancies [batch, time, layer]."""
        states, discrepancies = self.embedding(windows), []
        for layer in self.layers:
            states, discrepancy = layer(states)
            discrepancies.append(discrepancy)
        return (self.head(self.norm(states)) - windows).square(), torch.stack(discrepancies, -1)

    def loss(self, windows: Tensor, noise: Noise) -> Tensor:
        errors, discrepancies = self.compute_terms(windows)
        discrepancy = discrepancies.mean((1, 2))  # the authors' two terms cancel in value, but not in gradient
        return 2 * errors.mean((1, 2)) + self.discrepancy_weight * (discrepancy - discrepancy.detach())

    def outputs(self, windows: Tensor, noise: Noise) -> Tensor:
        errors, discrepancies = self.compute_terms(windows)
        if not self.weights_errors:
            return errors
        log_weights = (-self.temperature * discrepancies.sum(-1, keepdim=True)).log_softmax(1)
        return log_weights.clamp(min=MIN_LOG_WEIGHT).exp() * errors


@dataclass(kw_only=True, eq=False)
class AnomalyTransformer(ReverseWindowModel):
    """The errors are squared reconstruction errors. `output=score` weights them by a softmax over the window's steps.

    That softmax is near 0 for most steps, so a scoring function would see weighted errors as constant.

    Attributes:
        output: `errors` gives per-channel errors for any scoring function. `score` gives the published score.
        hidden: The width of the transformer, a multiple of `heads`.
        heads: The number of attention heads.
        layers: The number of transformer layers.
        discrepancy_weight: The weight of the association discrepancy in the loss.
        temperature: Multiplies the discrepancy in the published score's softmax.
    """

    tiny: ClassVar[dict[str, Any]] = ReverseWindowModel.tiny | {"hidden": 8, "heads": 2, "layers": 1, "max_epochs": 2}
    input_scaling = "standard"
    inference_batch_size = 32
    output: ErrorsOrScore = "errors"
    window: PositiveInt = 100
    batch_size: PositiveInt = 256
    max_epochs: PositiveInt = 10
    patience: PositiveInt | None = 3
    hidden: PositiveInt = 512
    heads: PositiveInt = 8
    layers: PositiveInt = 3
    discrepancy_weight: NonNegative = 3.0
    temperature: NonNegative = 50.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hidden % self.heads:
            raise InputError(f"hidden={self.hidden} must be a multiple of heads={self.heads}")

    def build(self, channels: int) -> Network:
        return AssociationTransformer(channels, self)

    def get_lr_factor(self, epoch: int) -> float:
        return 0.5 ** max(epoch - 1, 0)
