"""PaAno (Park and Kang 2026): the distance from a patch's contrastive embedding to those of training patches."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from pydantic import Field, PositiveInt
from sklearn.cluster import MiniBatchKMeans
from sklearn.metrics import pairwise_distances_argmin
from torch import Tensor, nn
from torch.nn import functional

from benchmark.core.entity import TrainingData
from benchmark.models.reverse_windowing import ReverseWindowModel, StepwiseNetwork
from benchmark.models.windows import list_window_starts
from benchmark.training.hyperparameters import NonNegative
from benchmark.training.layers import standardize_windows
from benchmark.training.network import Network
from benchmark.training.noise import Noise
from benchmark.training.state import TrainingState

KERNEL_SIZES = (7, 5, 3, 3)
MAX_SHIFT = 2  # rows between an anchor and its positive
PAIR_STEPS = 20  # the pair loss's weight falls to 0 over this many steps
PAIR_NEGATIVES = 5
NEIGHBOURS = 3
MAX_PATCHES = 20_000  # of which k-means keeps a tenth as references


def _draw_integers(noise: Noise, like: Tensor, stop: int) -> Tensor:
    """Return uniform integers in [0, stop), shaped as `like`."""
    return (torch.special.ndtr(noise.draw_normal(like)) * stop).long().clamp(max=stop - 1)


class PatchEncoder(StepwiseNetwork):
    """A training window holds the previous patch, the anchor patch and MAX_SHIFT more rows."""

    references: Tensor

    def __init__(self, channels: int, settings: "PaAno") -> None:
        super().__init__()
        self.window, self.margin, self.triplet_weight = settings.window, settings.margin, settings.triplet_weight
        size, self.encoder = settings.latent, nn.Sequential()
        for (inputs, outputs), taps in zip(pairwise([channels, 2 * size, 4 * size, 2 * size, size]), KERNEL_SIZES):
            convolution = nn.Conv2d(inputs, outputs, (1, taps), padding=(0, taps // 2), bias=False)
            self.encoder.extend([convolution, nn.BatchNorm2d(outputs), nn.ReLU(True)])
        self.projection = nn.Sequential(nn.Linear(size, 4 * size), nn.ReLU(), nn.Linear(4 * size, 4 * size))
        self.pair_classifier = nn.Linear(2 * size, 1)
        references = settings.constants.get("references", np.zeros((0, size), np.float32))
        self.register_buffer("references", torch.tensor(references), persistent=False)

    def embed_patches(self, patches: Tensor) -> Tensor:
        """Return the embeddings [batch, latent] of `patches` [batch, time, channel]."""
        maps = standardize_windows(patches)[0].contiguous()[:, None].permute(0, 3, 1, 2)  # channels-last is faster
        return self.encoder(maps).mean((2, 3))

    def loss(self, windows: Tensor, noise: Noise) -> Tensor:
        batch_size, pair_weight = len(windows), 1 - (self.epoch + 1) / PAIR_STEPS
        indices, patches = torch.arange(batch_size, device=windows.device), windows.unfold(1, self.window, 1).mT
        shifts = _draw_integers(noise, windows[:, 0, 0], 2 * MAX_SHIFT) - MAX_SHIFT
        groups = [patches[:, self.window], patches[indices, self.window + shifts + (shifts >= 0)]]
        embeddings = self.embed_patches(torch.cat(groups + [patches[:, 0]] * (pair_weight > 0))).split(batch_size)
        anchors, positives = (functional.normalize(self.projection(group)) for group in embeddings[:2])
        cosines = anchors @ positives.T
        farthest = cosines.masked_fill(indices[:, None] == indices, math.inf).amin(1)
        loss = self.triplet_weight * (farthest - cosines.diagonal() + self.margin).relu()
        if pair_weight <= 0:
            return loss
        offsets = 1 + _draw_integers(noise, windows.new_empty(batch_size, PAIR_NEGATIVES), batch_size - 1)
        partners = torch.cat([embeddings[2][:, None], embeddings[0][(indices[:, None] + offsets) % batch_size]], 1)
        logits = self.pair_classifier(torch.cat([embeddings[0][:, None].expand_as(partners), partners], -1))[..., 0]
        return loss + pair_weight * (functional.softplus(-logits[:, 0]) + functional.softplus(logits[:, 1:]).mean(1))

    def outputs(self, windows: Tensor, noise: Noise) -> Tensor:
        embeddings = functional.normalize(self.embed_patches(windows))
        nearest = (embeddings @ self.references.T).topk(min(NEIGHBOURS, len(self.references))).indices
        # For unit vectors this equals 1 - cosine, without its cancellation error near 0.
        distances = (embeddings[:, None] - self.references[nearest]).square().sum(2).mean(1) / 2
        return distances[:, None, None].expand(-1, self.window, 1)

    def create_optimizer(self, index: int, weights: list[Tensor], lr: float) -> torch.optim.Optimizer:
        return torch.optim.AdamW(weights, lr, weight_decay=1e-4, fused=True)


@dataclass(kw_only=True, eq=False)
class PaAno(ReverseWindowModel):
    """An epoch is one mini-batch. `restore_best` keeps the weights after the step with the lowest training loss.

    Attributes:
        latent: The size of a patch's embedding. The other widths are multiples of it.
        margin: The margin of the triplet loss, as a cosine distance.
        triplet_weight: The weight of the triplet loss.
    """

    output = "score"
    tiny: ClassVar[dict[str, Any]] = ReverseWindowModel.tiny | {"latent": 4, "max_epochs": 3}
    inference_batch_size = 64
    window: Annotated[int, Field(ge=MAX_SHIFT)] = 96
    batch_size: Annotated[int, Field(ge=2)] = 512
    max_epochs: PositiveInt = 200
    patience: None = None
    latent: PositiveInt = 64
    margin: NonNegative = 0.5
    triplet_weight: NonNegative = 1.0

    @property
    def span(self) -> int:
        return 2 * self.window + MAX_SHIFT

    @property
    def per_channel(self) -> bool:
        return False

    def build(self, channels: int) -> Network:
        return PatchEncoder(channels, self)

    def get_epoch_size(self, window_count: int) -> int:
        return min(window_count, self.batch_size)

    def get_lr_factor(self, epoch: int) -> float:
        return 0.55 + 0.45 * math.cos(math.pi * epoch / self.max_epochs)

    def get_selection_loss(self, training_loss: float, validation_loss: float | None) -> float:
        return training_loss

    def create_training_states(self, data: TrainingData) -> list[TrainingState]:
        """No reference patch holds a validation row, whose score would then be too low to calibrate a threshold."""
        starts = list_window_starts(data.series.slice_rows(0, data.validation_start), self.window, self.stride)
        self._patch_starts = torch.tensor(starts[:: math.ceil(len(starts) / MAX_PATCHES)])
        return super().create_training_states(data)

    @torch.no_grad()
    def finalize_network(self, states: list[TrainingState]) -> None:
        (state,) = states
        network = self.network = state.network
        assert isinstance(network, PatchEncoder)
        patches = torch.tensor(state.series, device=self.torch_device).unfold(0, self.window, 1).mT
        batches = self._patch_starts.split(self.inference_batch_size)
        embeddings = functional.normalize(torch.cat([network.embed_patches(patches[batch]) for batch in batches]))
        points = embeddings.cpu().numpy()
        cluster_count = max(min(500, len(points) - 1), round(len(points) / 10))
        centers = MiniBatchKMeans(cluster_count, random_state=self.seed).fit(points).cluster_centers_
        self.constants["references"] = points[pairwise_distances_argmin(centers, points)]
        network.references = embeddings.new_tensor(self.constants["references"])
