"""The two descriptions of a window that DualRefKNN compares: summary statistics and a normalised shape."""

from functools import cache

import torch
from torch import Tensor

EPSILON = 1e-8
MIN_SHAPE_WINDOW, MAX_SHAPE_LENGTH = 8, 32
CHUNK_VALUES = {"cpu": 2**18, "cuda": 2**25}


def describe_windows(series: Tensor, starts: Tensor, size: int, is_pooled: bool) -> list[Tensor]:
    """Return the statistics [window, 5 or 8] and, where it is defined, the shapes [window, min(size, 32)].

    Args:
        series: Contiguous values of shape [time, channel]; one channel unless `is_pooled`.
        starts: The first row of each window.
        size: The length of a window, in rows.
        is_pooled: Whether to return only five statistics, taken over all of a window's channels.
    """
    width = series.shape[1]
    windows = series.flatten().unfold(0, size * width, width)
    differences = series[:, 0].diff(prepend=series[:1, 0]).unfold(0, size, 1)
    chunks = []
    for chunk_starts in starts.split(max(1, CHUNK_VALUES.get(series.device.type, 2**18) // (size * width))):
        values = windows.index_select(0, chunk_starts)
        maximum, minimum = values.amax(1), values.amin(1)
        mean, std = _remove_row_means(values)
        statistics, shapes = [std, maximum - minimum, maximum, minimum, mean], []
        if not is_pooled:
            steps = differences.index_select(0, chunk_starts)
            magnitudes = steps.abs()
            statistics += [_remove_row_means(steps)[1], magnitudes.mean(1), magnitudes.amax(1)]
            if size >= MIN_SHAPE_WINDOW:
                sample_std = std[:, None] * (size / (size - 1)) ** 0.5
                shapes = [values @ _build_pooling_matrix(size, series.device) / (sample_std + EPSILON)]
        chunks.append([torch.stack(statistics, 1), *shapes])
    return [torch.cat(parts) for parts in zip(*chunks)]


def _remove_row_means(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Subtract each row's mean in place, and return the means and the population standard deviations.

    The first value is subtracted first, so that a constant row becomes exactly 0.
    """
    first = rows[:, :1].clone()
    offset = rows.sub_(first).mean(1, keepdim=True)
    return (first + offset)[:, 0], torch.linalg.vector_norm(rows.sub_(offset), dim=1) / rows.shape[1] ** 0.5


@cache
def _build_pooling_matrix(size: int, device: torch.device) -> Tensor:
    """Return the matrix that average-pools `size` values to length L = min(size, 32) and divides by sqrt(L)."""
    length = min(size, MAX_SHAPE_LENGTH)
    return torch.nn.functional.adaptive_avg_pool1d(torch.eye(size, device=device), length) / length**0.5
