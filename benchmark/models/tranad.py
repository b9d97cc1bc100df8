"""TranAD (Tuli et al. 2022) as in the authors' code: a transformer that is conditioned on its own first errors.

The width is 2 × channels, with one attention head of size 2 per channel.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from benchmark.core.settings import Fraction
from benchmark.models.neural import NeuralModel
from benchmark.training.dense import Linear, compute_mse
from benchmark.training.hyperparameters import DropoutRate, ErrorsOrScore, NonNegative
from benchmark.training.network import Network
from benchmark.training.noise import Noise

FEEDFORWARD_WIDTH = 16


class Attention(nn.Module):
    """Attention with heads of size 2, as elementwise products with the heads on the last axis.

    That is several times faster than batched matrix products of this size. With `single_token` every attention weight
    is 1, so there are no query and key projections.
    """

    def __init__(self, width: int, dropout: float, single_token: bool = False) -> None:
        super().__init__()
        self.dropout, self.single_token = dropout, single_token
        self.value, self.out = Linear(width, width), Linear(width, width)
        if not single_token:
            self.query, self.key = Linear(width, width), Linear(width, width)
        for name, layer in self.named_children():  # as nn.MultiheadAttention initializes them
            nn.init.zeros_(layer.get_parameter("bias"))
            if name != "out":
                nn.init.xavier_uniform_(layer.get_parameter("weight"), gain=0.5**0.5)

    def forward(self, tokens: Tensor, memory: Tensor, noise: Noise) -> Tensor:
        """Attend from `tokens` [..., target, width] to `memory` [..., source, width]."""
        values = self.value(memory).unsqueeze(-3).chunk(2, -1)
        if self.single_token:
            weights = torch.ones_like(values[0])
        else:
            queries = (self.query(tokens) * 0.5**0.5).unsqueeze(-2).chunk(2, -1)
            keys = self.key(memory).unsqueeze(-3).chunk(2, -1)
            weights = (queries[0] * keys[0]).addcmul_(queries[1], keys[1]).softmax(-2)  # [..., target, source, head]
        weights = noise.apply_dropout(weights, self.dropout)
        return self.out(torch.cat([(weights * value).sum(-2) for value in values], -1))


class TransformerLayer(nn.Module):
    """Residual attention and feed-forward blocks without layer normalization. A decoder also attends to `memory`."""

    def __init__(self, width: int, dropout: float, negative_slope: float, is_decoder: bool) -> None:
        super().__init__()
        self.dropout, self.negative_slope = dropout, negative_slope
        self.self_attention = Attention(width, dropout, single_token=is_decoder)
        if is_decoder:
            self.cross_attention = Attention(width, dropout)
        self.hidden, self.out = Linear(width, FEEDFORWARD_WIDTH), Linear(FEEDFORWARD_WIDTH, width)

    def forward(self, tokens: Tensor, noise: Noise, memory: Tensor | None = None) -> Tensor:
        tokens = tokens + noise.apply_dropout(self.self_attention(tokens, tokens, noise), self.dropout)
        if memory is not None:
            tokens = tokens + noise.apply_dropout(self.cross_attention(tokens, memory, noise), self.dropout)
        hidden = noise.apply_dropout(functional.leaky_relu(self.hidden(tokens), self.negative_slope), self.dropout)
        return tokens + noise.apply_dropout(self.out(hidden), self.dropout)


class TwoPhaseTransformer(Network):
    stackable = replayable = True
    positions: Tensor
    first_phase_weight: Tensor

    def __init__(self, channels: int, window: int, dropout: float, negative_slope: float) -> None:
        super().__init__()
        self.dropout, width = dropout, 2 * channels
        self.encoder = TransformerLayer(width, dropout, negative_slope, is_decoder=False)
        self.decoders = nn.ModuleList(
            TransformerLayer(width, dropout, negative_slope, is_decoder=True) for _ in range(2)
        )
        self.head = Linear(width, channels)
        angles = torch.arange(window)[:, None] * 10_000 ** (-torch.arange(width) / width)
        self.register_buffer("positions", angles.sin() + angles.cos(), persistent=False)
        self.register_buffer("first_phase_weight", torch.ones(()), persistent=False)

    def start_epoch(self, epoch: int) -> None:
        self.first_phase_weight.fill_(1 / (epoch + 1))

    def reconstruct_last_row(self, windows: Tensor, noise: Noise) -> list[Tensor]:
        """Return each phase's reconstruction [..., channel] of the last row of `windows`."""
        token = torch.cat([windows[..., -1:, :]] * 2, -1)
        outputs: list[Tensor] = []
        for decoder in self.decoders:
            focus = (outputs[0].unsqueeze(-2) - windows).square() if outputs else torch.zeros_like(windows)
            inputs = torch.add(self.positions, torch.cat([windows, focus], -1), alpha=windows.shape[-1] ** 0.5)
            memory = self.encoder(noise.apply_dropout(inputs, self.dropout), noise)
            outputs.append(self.head(decoder(token, noise, memory)).sigmoid().squeeze(-2))
        return outputs

    def loss(self, windows: Tensor, noise: Noise) -> Tensor:
        first, second = (compute_mse(row, windows[..., -1, :]) for row in self.reconstruct_last_row(windows, noise))
        return self.first_phase_weight * first + (1 - self.first_phase_weight) * second

    def compute_validation_loss(self, windows: Tensor, noise: Noise) -> Tensor:
        return self(windows, noise).mean(-1)

    def forward(self, windows: Tensor, noise: Noise) -> Tensor:
        return (self.reconstruct_last_row(windows, noise)[1] - windows[..., -1, :]).square()

    def create_optimizer(self, index: int, weights: list[Tensor], lr: float) -> torch.optim.Optimizer:
        return torch.optim.AdamW(weights, lr, weight_decay=1e-5, fused=True)


@dataclass(kw_only=True, eq=False)
class TranAd(NeuralModel):
    """The errors are the second phase's squared errors on a window's last row.

    Attributes:
        output: `errors` gives per-channel errors for any scoring function. `score` gives the published score.
        dropout: The dropout rate.
        negative_slope: The slope of the leaky ReLU. The authors' 1 makes the feed-forward blocks linear.
    """

    tiny: ClassVar[dict[str, Any]] = NeuralModel.tiny | {"window": 4, "max_epochs": 2, "batch_size": 64}
    input_scaling = "range"
    trains_together = True
    inference_batch_size = 256
    output: ErrorsOrScore = "errors"
    window: PositiveInt = 10
    lr: NonNegative = 1e-3
    max_epochs: PositiveInt = 50
    patience: PositiveInt | None = 3
    min_delta: NonNegative = 1e-4
    dropout: DropoutRate = 0.1
    negative_slope: Fraction = 1.0

    def build(self, channels: int) -> Network:
        return TwoPhaseTransformer(channels, self.window, self.dropout, self.negative_slope)

    def get_lr_factor(self, epoch: int) -> float:
        return 0.9 ** (epoch // 5)
