"""StreamVAE as in TSB-AD: a recurrent VAE with separate attention paths for slow drift and for fast events."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from benchmark.models.reverse_windowing import ReverseWindowModel, StepwiseNetwork
from benchmark.training.hyperparameters import ErrorsOrScore, NonNegative
from benchmark.training.layers import compute_gaussian_nll, standard_kl
from benchmark.training.network import Network
from benchmark.training.noise import Noise
from benchmark.training.recurrent import BidirectionalLstm

HEADS = 8
EXPERTS = 4
PENALTY_WEIGHT = 1e-3  # of the entropy and the event penalties


def _compute_rms(values: Tensor) -> Tensor:
    return (values.square().mean(-1, keepdim=True) + 1e-8).sqrt()


def _compute_differences(values: Tensor) -> Tensor:
    return values.diff(dim=0, prepend=values[:1])


def compute_moving_average(values: Tensor, decay_logits: Tensor) -> Tensor:
    """Return the exponential moving average of `values` [time, batch, feature], as one matrix product per feature."""
    steps = torch.arange(len(values), device=values.device)
    lags, log_decay = steps[:, None] - steps, functional.logsigmoid(decay_logits)[:, None, None]
    gains = torch.where(steps == 0, 1, (-decay_logits).sigmoid()[:, None, None])  # the average starts at step 0
    weights = (log_decay * lags.clamp(min=0)).exp() * gains * (lags >= 0)
    return (weights @ values.permute(2, 0, 1).contiguous()).permute(1, 2, 0).contiguous()


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.out = nn.Linear(width, width)

    def forward(self, features: Tensor, values: Tensor) -> Tensor:
        """Attend to `values` by the normalized `features`. Both are [time, batch, width]."""
        unit = functional.normalize(features, dim=-1)
        projections = self.query(unit), self.key(unit), self.value(values)
        query, key, value = (tensor.unflatten(-1, (HEADS, -1)).permute(1, 2, 0, 3) for tensor in projections)
        return self.out(functional.scaled_dot_product_attention(query, key, value).permute(2, 0, 1, 3).flatten(2))


class DualPathMixer(nn.Module):
    """Adds attention over the slow and the fast component of a latent sequence to that sequence."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.decay_logits = nn.Parameter(torch.full((2, width), math.log(9)))  # a decay of 0.9
        self.slow, self.fast, self.gate = Attention(width), Attention(width), nn.Linear(2, 1)
        self.feedforward = nn.Sequential(nn.Linear(width, 3 * width), nn.GELU(), nn.Linear(3 * width, width))
        self.attention_gain, self.feedforward_gain = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(1))
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, values: Tensor, features: Tensor) -> Tensor:
        slow_values, slow_features = map(compute_moving_average, (values, features), self.decay_logits)
        slow = self.slow(_compute_differences(slow_features), slow_values)
        fast = self.fast(features - slow_features, values - slow_values)
        gate = self.gate(torch.stack([slow.square().mean(-1), fast.square().mean(-1)], -1)).sigmoid()
        attended = self.attention_gain * torch.lerp(fast, slow, gate)
        mixed = self.first_norm(values * (_compute_rms(attended) / _compute_rms(values)).detach() + attended)
        return self.second_norm(mixed + self.feedforward_gain * self.feedforward(mixed))


class DualPathVae(StepwiseNetwork):
    """Sequences are [time, batch, feature] inside this network."""

    beta: Tensor
    mean_divergence: Tensor

    def __init__(self, channels: int, hidden: int, latent: int, target_kl: float) -> None:
        super().__init__()
        self.target_kl = target_kl
        self.encoder = nn.Sequential(BidirectionalLstm(channels, 2 * hidden), BidirectionalLstm(4 * hidden, hidden))
        self.skip, self.skip_gate = nn.Linear(channels, latent, bias=False), nn.Parameter(torch.tensor([-2.0]))
        self.posterior = nn.Linear(2 * hidden + latent, 2 * latent)
        self.values, self.features = nn.Linear(latent, latent), nn.Linear(2 * hidden, latent)
        self.mixer = DualPathMixer(latent)
        self.decoder = nn.Sequential(BidirectionalLstm(latent, hidden), BidirectionalLstm(2 * hidden, 2 * hidden))
        self.experts, self.router = nn.Linear(4 * hidden, EXPERTS * channels), nn.Linear(latent, EXPERTS * channels)
        self.event, self.event_gate = nn.Linear(latent, channels, bias=False), nn.Parameter(torch.tensor([-3.0]))
        self.event_threshold = nn.Parameter(torch.full((channels,), math.log(math.e - 1)))  # softplus gives 1
        self.event_log_gain = nn.Parameter(torch.zeros(channels))
        self.raw_variance = nn.Parameter(torch.full((channels,), -1.0))
        self.register_buffer("beta", torch.tensor(1e-4))
        self.register_buffer("mean_divergence", torch.tensor(-1.0))  # negative before the first mini-batch

    def compute_terms(self, windows: Tensor, noise: Noise) -> tuple[Tensor, Tensor, Tensor]:
        """Return the negative log-likelihoods [time, batch, channel], the KL divergences [batch] and the penalties."""
        steps = windows.transpose(0, 1).contiguous()
        states = self.encoder(steps)
        mean, raw_variance = self.posterior(torch.cat([states, self.skip_gate.sigmoid() * self.skip(steps)], -1)).chunk(
            2, -1
        )
        log_variance = (functional.softplus(raw_variance) + 1e-8).log()
        values = self.values(noise.sample(mean, log_variance) if self.training else mean)
        candidates = self.experts(self.decoder(self.mixer(values, self.features(states)))).unflatten(-1, (EXPERTS, -1))
        logits = self.router(values).unflatten(-1, (EXPERTS, -1))
        logits = logits - logits.mean(-2, keepdim=True)
        deviation = (logits.square().sum(-2, keepdim=True) / (EXPERTS - 1) + 1e-12).sqrt()
        log_weights = (logits / (deviation + 1e-5)).log_softmax(-2)
        weights = log_weights.exp()
        base = (weights * candidates).sum(-2)
        event = self.event(_compute_differences(values))
        event = event / _compute_rms(event).detach()
        event = event.sign() * (event.abs() - functional.softplus(self.event_threshold)).relu()
        event = event * _compute_rms(base).detach() * (self.event_log_gain.exp() * self.event_gate.sigmoid())
        nll = compute_gaussian_nll(steps, base + event, (functional.softplus(self.raw_variance) + 1e-4).log())
        entropy = -(weights * log_weights).sum(-2).mean()
        penalty = (math.log(EXPERTS) / 2 - entropy).relu() + event.abs().mean()
        return nll, standard_kl(mean, log_variance).sum(0), penalty

    def loss(self, windows: Tensor, noise: Noise) -> Tensor:
        nll, divergence, penalty = self.compute_terms(windows, noise)
        loss = nll.sum((0, 2)) + self.beta.clone() * divergence + PENALTY_WEIGHT * penalty
        self._update_beta(divergence.detach().mean())
        return loss

    def _update_beta(self, divergence: Tensor) -> None:
        """Raise the weight of the KL divergence while its moving average exceeds `target_kl`, and else lower it."""
        average = self.mean_divergence
        average.copy_(torch.where(average < 0, divergence, average.lerp(divergence, 0.05)))
        self.beta.mul_((0.01 * (average / self.target_kl - 1)).exp()).clamp_(1e-6, 10)

    def compute_validation_loss(self, windows: Tensor, noise: Noise) -> Tensor:
        return self.compute_terms(windows, noise)[0].sum((0, 2))

    def outputs(self, windows: Tensor, noise: Noise) -> Tensor:
        return self.compute_terms(windows, noise)[0].mean(0)[:, None].expand_as(windows)

    def create_optimizer(self, index: int, weights: list[Tensor], lr: float) -> torch.optim.Optimizer:
        return torch.optim.AdamW(weights, lr, weight_decay=1e-5, fused=True)

    def clip_gradients(self, weights: list[Tensor]) -> None:
        nn.utils.clip_grad_norm_(weights, 10)


@dataclass(kw_only=True, eq=False)
class StreamVae(ReverseWindowModel):
    """The errors are Gaussian negative log-likelihoods, averaged over a window.

    Attributes:
        output: `errors` gives per-channel errors for any scoring function. `score` gives the published score.
        hidden: The inner LSTMs' units per direction. The outer LSTMs have twice as many.
        latent: The size of each step's latent vector, a multiple of 8.
        target_kl: The KL divergence per window, in nats, that the adaptive KL weight steers towards.
    """

    tiny: ClassVar[dict[str, Any]] = {"window": 8, "stride": 4, "max_epochs": 2, "lr": 0.01, "hidden": 4, "latent": 8}
    input_scaling = "standard"
    inference_batch_size = 128
    output: ErrorsOrScore = "errors"
    window: PositiveInt = 100
    lr: NonNegative = 1e-3
    max_epochs: PositiveInt = 50
    hidden: PositiveInt = 128
    latent: Annotated[int, Field(gt=0, multiple_of=HEADS)] = 64
    target_kl: Annotated[float, Field(gt=0)] = 100.0

    def build(self, channels: int) -> Network:
        return DualPathVae(channels, self.hidden, self.latent, self.target_kl)
