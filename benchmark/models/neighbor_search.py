"""Exact k-nearest-neighbour search as blocked matrix products, on the device of its inputs."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from benchmark.models.base import Model
from benchmark.training.devices import select_device
from benchmark.training.kernels.neighbors import compute_nearest_distances

MAX_BLOCK_VALUES = {"cpu": 2**21, "cuda": 2**27}  # pairwise distances that are in memory at a time
MIN_BLOCK_QUERIES = 16
GROUP_ALIGNMENT = 32  # torch vectorizes `amin` over this many columns at a time


class DeviceModel(Model):
    """A model without a network that computes with torch on the device that `device` selects."""

    supports_gpu = True

    @property
    def device_name(self) -> str:
        device = select_device(self.device)
        return torch.cuda.get_device_name(device) if device.startswith("cuda") else device

    def to_tensor(self, array: np.ndarray, dtype: torch.dtype) -> Tensor:
        """Return a contiguous copy of `array` on the model's device."""
        return torch.tensor(np.ascontiguousarray(array), dtype=dtype, device=select_device(self.device))


class Exclusion(NamedTuple):
    """Query i may not match the references `starts[i]` to `stops[i] - 1`. Both tensors are in ascending order."""

    starts: Tensor
    stops: Tensor


def find_neighbors(
    queries: Tensor, references: Tensor, count: int, exclusion: Exclusion | None = None
) -> tuple[Tensor, Tensor]:
    """Return the Euclidean distances and the indices, each [query, count], of the nearest references, in any order.

    A matrix product selects the neighbours. Their distances are then computed directly, which avoids the product's
    cancellation error. A distance is infinite where `exclusion` leaves fewer than `count` references.

    Args:
        queries: Points of shape [query, feature]. Overlapping strided views are not copied as a whole.
        references: Points of shape [reference, feature], at least `count` of them.
        count: Number of neighbours of each query.
        exclusion: References that each query may not match.
    """
    # The references are split into groups. The `count` groups with the lowest minima contain all nearest neighbours,
    # so the slow `topk` reads those minima and groups instead of every distance.
    group_count = GROUP_ALIGNMENT * math.ceil(math.sqrt(len(references) * count) / GROUP_ALIGNMENT)
    group_size = math.ceil(len(references) / group_count)
    # [q, 1] @ weights = |r|^2 - 2 q.r, which orders the references as the distance to q does.
    weights = torch.cat([-2 * references.T, references.square().sum(1)[None]])
    weights = pad(weights, (0, group_size * group_count - len(references)))
    weights[-1, len(references) :] = torch.finfo(weights.dtype).max
    values_per_query = max(weights.shape[1], count * references.shape[1])
    block_size = max(MIN_BLOCK_QUERIES, MAX_BLOCK_VALUES.get(queries.device.type, 2**21) // values_per_query)
    buffer = weights.new_empty(min(block_size, len(queries)), weights.shape[1])
    distances = weights.new_empty(len(queries), count)
    indices = torch.empty_like(distances, dtype=torch.long)
    for start in range(0, len(queries), block_size):
        block = slice(start, start + block_size)
        augmented = pad(queries[block].to(weights.dtype), (0, 1), value=1)
        keys = torch.mm(augmented, weights, out=buffer[: len(augmented)])
        if exclusion:
            _mask_excluded(keys, exclusion.starts[block], exclusion.stops[block])
        grouped = keys.view(-1, group_size, group_count)
        groups = grouped.amin(1).topk(count, largest=False, sorted=False).indices
        candidates = grouped.gather(2, groups[:, None].expand(-1, group_size, -1)).flatten(1)
        nearest_keys, positions = candidates.topk(count, largest=False, sorted=False)
        nearest = (positions // count * group_count + groups.gather(1, positions % count)).clamp_(
            max=len(references) - 1
        )
        exact_distances = torch.linalg.vector_norm(references[nearest].sub_(augmented[:, None, :-1]), dim=2)
        distances[block] = exact_distances.masked_fill_(nearest_keys >= torch.finfo(weights.dtype).max, torch.inf)
        indices[block] = nearest
    return distances, indices


def compute_mean_distances(
    queries: Tensor, references: Tensor, count: int, exclusion: Exclusion | None = None
) -> np.ndarray:
    """Return each float32 query's mean distance to its `count` nearest references. See `find_neighbors`."""
    run_indices: Tensor | slice = slice(None)
    if not exclusion:  # constant stretches repeat one point; a run needs one query and at most `count` references
        references = references[_index_runs(references)[0] < count]
        positions, run_indices = _index_runs(queries)
        queries = queries[positions == 0]
    if queries.device.type == "cpu":
        excluded = torch.stack(exclusion, 1).numpy() if exclusion else np.zeros((len(queries), 2))
        arguments = queries.contiguous().numpy(), references.numpy(), count, excluded, torch.get_num_threads()
        distances = torch.from_numpy(compute_nearest_distances(*arguments))
    else:
        distances = find_neighbors(queries, references, count, exclusion)[0]
    return distances.mean(1)[run_indices].double().cpu().numpy()


def _index_runs(points: Tensor) -> tuple[Tensor, Tensor]:
    """Return each point's position within its run of equal consecutive points, and the index of that run."""
    is_first = pad(points.diff(dim=0).abs_().sum(1) > 0, (1, 0), value=True)
    run_indices = is_first.cumsum(0) - 1
    return torch.arange(len(points), device=points.device) - is_first.nonzero()[run_indices, 0], run_indices


def _mask_excluded(keys: Tensor, starts: Tensor, stops: Tensor) -> None:
    first, stop = int(starts[0]), int(stops[-1])
    columns = torch.arange(first, stop, device=keys.device)
    keys[:, first:stop].masked_fill_((columns >= starts[:, None]) & (columns < stops[:, None]), torch.inf)
