"""Separate recordings, stored end to end in one array."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np


@dataclass(frozen=True)
class Sequences:
    """Sequence i is `values[bounds[i]:bounds[i + 1]]`. Iterating yields each sequence.

    Attributes:
        values: All rows; time is the first axis.
        bounds: The first row of each sequence, and then the total row count.
    """

    values: np.ndarray
    bounds: np.ndarray

    @classmethod
    def from_arrays(cls, parts: Iterable[np.ndarray]) -> "Sequences":
        arrays = list(parts)
        bounds = np.array([0, *accumulate(map(len, arrays))])
        return cls(arrays[0] if len(arrays) == 1 else np.concatenate(arrays), bounds)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.values[start:stop] for start, stop in pairwise(self.bounds.tolist()))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def rows(self) -> int:
        return len(self.values)

    @property
    def lengths(self) -> np.ndarray:
        return self.bounds[1:] - self.bounds[:-1]

    def with_values(self, values: np.ndarray) -> "Sequences":
        return Sequences(values, self.bounds)

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> "Sequences":
        return Sequences.from_arrays(map(function, self))

    def join_all(self) -> "Sequences":
        return Sequences.from_arrays([self.values])

    def slice_rows(self, start: int, stop: int) -> "Sequences":
        """Return these rows, still divided at the bounds of the sequences."""
        return Sequences(self.values[start:stop], np.unique(self.bounds.clip(start, stop)) - start)

    def mask_after(self, row_counts: int | np.ndarray) -> np.ndarray:
        """Return a mask of all but each sequence's first rows. `row_counts` is one number, or one for each sequence."""
        mask = np.ones(self.rows, bool)
        for part, row_count in zip(self.with_values(mask), np.broadcast_to(row_counts, len(self))):
            part[:row_count] = False
        return mask

    def drop_first_rows(self, row_counts: int | np.ndarray) -> "Sequences":
        """Drop the rows that `mask_after` masks out, and any sequence that this leaves empty."""
        if not np.any(row_counts):
            return self
        parts = [part[row_count:] for part, row_count in zip(self, np.broadcast_to(row_counts, len(self)))]
        return Sequences.from_arrays([part for part in parts if len(part)] or parts[:1])


def find_runs(mask: Sequences) -> tuple[np.ndarray, np.ndarray]:
    """Return the starts and exclusive stops of the maximal runs of True. No run crosses two sequences."""
    flags = mask.values
    breaks = np.ones(len(flags) + 1, bool)
    np.not_equal(flags[1:], flags[:-1], out=breaks[1:-1])
    breaks[mask.bounds] = True
    edges = np.flatnonzero(breaks)
    is_true = flags[edges[:-1]]
    return edges[:-1][is_true], edges[1:][is_true]
