"""DAGMM (Zong et al. 2018): a window's energy under a Gaussian mixture of its code and reconstruction error."""

import math
from dataclasses import dataclass

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from benchmark.models.neural import NeuralModel
from benchmark.training.dense import Perceptron, compute_mse, get_encoder_widths
from benchmark.training.hyperparameters import NonNegative
from benchmark.training.network import Network
from benchmark.training.noise import Noise, RowNoise
from benchmark.training.state import TrainingState

JITTER = 1e-6  # the published 1e-12 is below float32's rounding error, which would then determine the energy


def fit_mixture(points: Tensor, memberships: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the weights, means and covariances of a mixture of `points` with `memberships` [point, component]."""
    mass = memberships.sum(0) + 1e-12
    means = memberships.T @ points / mass[:, None]
    centred = points - means[:, None]
    covariances = (centred * memberships.T[..., None]).mT @ centred / mass[:, None, None]
    # The jitter grows with the variances, or a singular mixture would fail to factorise.
    jitter = JITTER * (1 + covariances.detach().diagonal(dim1=1, dim2=2).sum(1, keepdim=True))
    return mass / len(points), means, covariances + torch.diag_embed(jitter.expand_as(means))


def compute_energy(points: Tensor, weights: Tensor, means: Tensor, factors: Tensor) -> Tensor:
    """Return the negative log-density of `points`, given the covariances' Cholesky `factors`. It never saturates."""
    distances = torch.linalg.solve_triangular(factors, (points - means[:, None]).mT, upper=False).square().sum(1)
    log_norms = factors.diagonal(dim1=1, dim2=2).log().sum(1) + points.shape[1] * math.log(2 * math.pi) / 2
    return -torch.logsumexp((weights.log() - log_norms)[:, None] - distances / 2, 0)


class MixtureAutoencoder(Network):
    weights: Tensor
    means: Tensor
    factors: Tensor

    def __init__(self, inputs: int, code: int, components: int, energy_weight: float, variance_weight: float) -> None:
        super().__init__()
        self.energy_weight, self.variance_weight = energy_weight, variance_weight
        widths = get_encoder_widths(inputs, code)
        self.encoder, self.decoder = Perceptron(widths), Perceptron(widths[::-1])
        self.hidden, self.logits = nn.Linear(code + 2, 10), nn.Linear(10, components)
        for rank, name in enumerate(["weights", "means", "factors"]):
            self.register_buffer(name, torch.zeros(components, *[code + 2] * rank, dtype=torch.float64))

    def embed_windows(self, windows: Tensor, noise: Noise) -> tuple[Tensor, Tensor, Tensor]:
        """Return each window's point in the mixture's space, its memberships and its reconstruction error."""
        flat = windows.flatten(1).contiguous()
        code = self.encoder(flat)
        output = self.decoder(code)
        distance = (output - flat).norm(dim=1) / flat.norm(dim=1).clamp(min=1e-3)
        points = torch.column_stack([code, distance, functional.cosine_similarity(flat, output)])
        memberships = self.logits(noise.apply_dropout(self.hidden(points).tanh(), 0.5)).softmax(1)
        return points.double(), memberships.double(), compute_mse(output, flat)

    def loss(self, windows: Tensor, noise: Noise) -> Tensor:
        points, memberships, error = self.embed_windows(windows, noise)
        weights, means, covariances = fit_mixture(points, memberships)
        energies = compute_energy(points, weights, means, torch.linalg.cholesky_ex(covariances)[0])
        penalty = covariances.diagonal(dim1=1, dim2=2).reciprocal().sum()
        return error + (self.energy_weight * energies + self.variance_weight * penalty).float()

    def forward(self, windows: Tensor, noise: Noise) -> Tensor:
        return compute_energy(self.embed_windows(windows, noise)[0], self.weights, self.means, self.factors)

    def clip_gradients(self, weights: list[Tensor]) -> None:
        nn.utils.clip_grad_norm_(weights, 5)


@dataclass(kw_only=True, eq=False)
class Dagmm(NeuralModel):
    """DAGMM.

    Attributes:
        components: The number of mixture components.
        energy_weight: The weight of the energy in the loss.
        variance_weight: The weight of the penalty on small variances.
    """

    output = "score"
    drops_last_batch = True
    max_epochs: PositiveInt = 200
    patience: PositiveInt | None = None
    components: PositiveInt = 3
    energy_weight: NonNegative = 0.1
    variance_weight: NonNegative = 0.005

    @property
    def per_channel(self) -> bool:
        return False

    def build(self, channels: int) -> Network:
        inputs = self.window * channels
        return MixtureAutoencoder(inputs, channels, self.components, self.energy_weight, self.variance_weight)

    @torch.no_grad()
    def finalize_network(self, states: list[TrainingState]) -> None:
        """Fit the mixture to all training windows."""
        (state,) = states
        network = self.network = state.network
        assert isinstance(network, MixtureAutoencoder)
        windows = torch.tensor(state.series, device=self.torch_device).unfold(0, self.window, 1).mT
        batches = torch.from_numpy(state.training_starts).split(self.inference_batch_size)
        embedded = [network.embed_windows(windows[starts], RowNoise(self.seed, range(0)))[:2] for starts in batches]
        network.weights, network.means, covariances = fit_mixture(*map(torch.cat, zip(*embedded)))
        network.factors = torch.linalg.cholesky(covariances).contiguous()
