"""Exact distances to the few nearest neighbours on the CPU, block by block, without storing the distance matrix.

The references are split into compact leaves. A block of queries, one in each SIMD lane, visits the leaves in order of
the distance to their bounding boxes, and skips every leaf that cannot contain a nearer neighbour.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from benchmark.storage.compilation import compile_cached
from benchmark.training.kernels.vectors import JIT_OPTIONS, LANES, load_vector, select_if_less, store_vector

LEAF_SIZE = 32
TASK_QUERIES = 2048


def compute_nearest_distances(
    queries: np.ndarray, references: np.ndarray, count: int, excluded: np.ndarray, thread_count: int
) -> np.ndarray:
    """Return the ascending Euclidean distances [query, count] to the nearest references; inf if there are too few.

    Args:
        queries: Contiguous float32 points of shape [query, feature]. It is fastest if consecutive ones are close.
        references: float32 points of shape [reference, feature], fewer than 2^24 of them.
        count: Number of neighbours of each query. The cost grows linearly with it.
        excluded: Shape [query, 2]: the start and stop index of the references that each query may not match.
        thread_count: Number of threads to use at most.
    """
    # For few queries, sorting takes longer than it saves. Consecutive windows form loose leaves without it.
    order = _sort_into_leaves(references) if 3 * len(queries) > len(references) else np.arange(len(references))
    padded_order = np.pad(order, (0, -len(order) % LEAF_SIZE), "edge")
    points = references[padded_order]
    leaves = points.reshape(-1, LEAF_SIZE, points.shape[1])
    lower_corners, upper_corners = leaves.min(1), leaves.max(1)
    points[len(order) :] = np.inf
    indices, limits = padded_order.astype(np.float32), excluded.astype(np.float32, order="C")

    def search_from(start: int) -> np.ndarray:
        rows = slice(start, start + TASK_QUERIES)
        return _search_queries(queries[rows], limits[rows], points, indices, lower_corners, upper_corners, count)

    with ThreadPoolExecutor(thread_count) as pool:
        return np.concatenate(list(pool.map(search_from, range(0, len(queries), TASK_QUERIES))))


def _sort_into_leaves(points: np.ndarray) -> np.ndarray:
    """Return the order of a k-d tree: each part is split, at a multiple of LEAF_SIZE, along its widest feature."""
    order, pending = np.arange(len(points)), [(0, len(points))]
    features = np.ascontiguousarray(points.T)
    while pending:
        start, stop = pending.pop()
        if stop - start > LEAF_SIZE:
            part = features.take(order[start:stop], 1)
            half = LEAF_SIZE * -((start - stop) // (2 * LEAF_SIZE))
            order[start:stop] = order[start:stop][part[np.ptp(part, axis=1).argmax()].argpartition(half)]
            pending += [(start, start + half), (start + half, stop)]
    return order


@compile_cached(**JIT_OPTIONS)
def _sort_pair(a: Any, b: Any) -> tuple[Any, Any]:
    return select_if_less(a, b, a, b), select_if_less(b, a, a, b)


@compile_cached(**JIT_OPTIONS)
def _mask_excluded(squares: Any, index: float, limits: np.ndarray) -> Any:
    at_or_after_start = select_if_less(index, load_vector(limits, 1, 0), np.inf, squares)
    return select_if_less(index, load_vector(limits, 0, 0), squares, at_or_after_start)


@compile_cached(**JIT_OPTIONS)
def _search_queries(
    queries: np.ndarray,
    excluded: np.ndarray,
    points: np.ndarray,
    indices: np.ndarray,
    lower_corners: np.ndarray,
    upper_corners: np.ndarray,
    count: int,
) -> np.ndarray:
    leaf_count, feature_count = lower_corners.shape
    distances = np.empty((len(queries), count), np.float32)
    block, limits = np.empty((feature_count, LANES), np.float32), np.empty((2, LANES), np.float32)
    nearest, box_squares = np.empty((count, LANES), np.float32), np.empty((leaf_count, LANES), np.float32)
    zero, priorities = load_vector(np.zeros((1, LANES), np.float32), 0, 0), np.empty(leaf_count, np.float32)
    has_exclusion = excluded.max() > 0
    for first in range(0, len(queries), LANES):
        for lane in range(LANES):
            row = min(first + lane, len(queries) - 1)
            limits[0, lane], limits[1, lane] = excluded[row, 0], excluded[row, 1]
            for feature in range(feature_count):
                block[feature, lane] = queries[row, feature]
        for leaf in range(leaf_count):
            total = zero
            for feature in range(feature_count):
                values, upper = load_vector(block, feature, 0), upper_corners[leaf, feature]
                gap = values - _sort_pair(_sort_pair(values, lower_corners[leaf, feature])[1], upper)[0]
                total = total + gap * gap
            store_vector(box_squares, leaf, 0, total)
            priorities[leaf] = box_squares[leaf, LANES // 4] + box_squares[leaf, 3 * LANES // 4]
        nearest[:] = np.inf
        cutoff = priorities.min() + (priorities.mean() - priorities.min()) / 16
        for visit in range(2 * leaf_count):  # the leaves near the block first, so that the others can be skipped
            leaf = visit - leaf_count * (visit >= leaf_count)
            if (priorities[leaf] <= cutoff) != (visit < leaf_count):
                continue
            is_needed = False
            for lane in range(LANES):
                is_needed |= box_squares[leaf, lane] < nearest[count - 1, lane]
            for index in range(leaf * LEAF_SIZE, (leaf + is_needed) * LEAF_SIZE, 4):
                a = b = c = d = zero
                for feature in range(feature_count):
                    values = load_vector(block, feature, 0)
                    gap_a, gap_b = values - points[index, feature], values - points[index + 1, feature]
                    gap_c, gap_d = values - points[index + 2, feature], values - points[index + 3, feature]
                    a, b, c, d = a + gap_a * gap_a, b + gap_b * gap_b, c + gap_c * gap_c, d + gap_d * gap_d
                if has_exclusion:
                    a, b = _mask_excluded(a, indices[index], limits), _mask_excluded(b, indices[index + 1], limits)
                    c, d = _mask_excluded(c, indices[index + 2], limits), _mask_excluded(d, indices[index + 3], limits)
                for rank in range(count):  # insert the four squared distances into each lane's sorted list
                    smallest, a = _sort_pair(load_vector(nearest, rank, 0), a)
                    smallest, b = _sort_pair(smallest, b)
                    smallest, c = _sort_pair(smallest, c)
                    smallest, d = _sort_pair(smallest, d)
                    store_vector(nearest, rank, 0, smallest)
        for lane in range(min(LANES, len(queries) - first)):
            for rank in range(count):
                distances[first + lane, rank] = np.sqrt(nearest[rank, lane])
    return distances
