"""Row times with their UTC offsets, and the row order and sequence bounds that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, timedelta, timezone
from typing import Any, Self

import numpy as np

GAP_STEPS = 10  # a pause of more steps starts a new sequence
MICROSECONDS_PER_SECOND = 10**6


@dataclass(frozen=True)
class Timestamps:
    """One time for each row.

    Attributes:
        utc: datetime64[us] values: UTC if the zone is known, and otherwise the time as written.
        offsets_s: Each row's UTC offset in seconds, or None if the zone is unknown.
    """

    utc: np.ndarray
    offsets_s: np.ndarray | None = None

    @classmethod
    def concatenate(cls, parts: Sequence["Timestamps"]) -> Self:
        """Join `parts`. If only some have a zone, the others count as UTC."""
        utc = parts[0].utc if len(parts) == 1 else np.concatenate([part.utc for part in parts])
        if all(part.offsets_s is None for part in parts):
            return cls(utc)
        offsets = [np.zeros(len(part), np.int32) if part.offsets_s is None else part.offsets_s for part in parts]
        return cls(utc, np.concatenate(offsets))

    def __len__(self) -> int:
        return len(self.utc)

    def __getitem__(self, rows: Any) -> "Timestamps":
        return Timestamps(self.utc[rows], None if self.offsets_s is None else self.offsets_s[rows])

    @property
    def local(self) -> np.ndarray:
        """The wall-clock times."""
        return self.utc if self.offsets_s is None else self.utc + self.offsets_s.astype("timedelta64[s]")

    @property
    def microseconds(self) -> np.ndarray:
        """A view of `utc` as integers since 1970."""
        return self.utc.view(np.int64)

    def format(self, index: int) -> str:
        """Return one row's time in ISO 8601, such as `2024-03-21 15:20:00+02:00`; without a zone, with no offset."""
        time = self.utc[index].item()
        if self.offsets_s is not None:
            time = time.replace(tzinfo=UTC).astimezone(timezone(timedelta(seconds=int(self.offsets_s[index]))))
        return time.isoformat(" ")


def estimate_step(times: Timestamps | None) -> tuple[float | None, int]:
    """Return the usual seconds between rows, or None if time never advances, and the rows that share one time."""
    steps = np.zeros(0) if times is None else np.diff(times.microseconds)
    if not (forward_count := np.count_nonzero(steps > 0)):
        return None, 1
    rows_per_time = max(1, round(len(steps) / forward_count))
    median = np.median(steps if forward_count == len(steps) else steps[steps > 0], overwrite_input=True)
    return float(median) / MICROSECONDS_PER_SECOND / rows_per_time, rows_per_time


def find_sequence_starts(microseconds: np.ndarray, step_s: float | None) -> np.ndarray:
    """Return the indices of the rows that follow a step back in time, or a pause of over GAP_STEPS times `step_s`."""
    steps = np.diff(microseconds)
    max_pause = round(GAP_STEPS * step_s * MICROSECONDS_PER_SECOND) if step_s else np.inf
    return np.flatnonzero((steps < 0) | (steps > max_pause)) + 1


def find_time_order(times: Timestamps) -> np.ndarray | None:
    """Return the row indices that sort newest-first or shuffled rows, or None if the rows keep their order.

    A rare step back, as at the end of daylight saving time, is not sorted away: that would interleave two hours.
    """
    utc = times.utc
    backward_count = np.count_nonzero(utc[1:] < utc[:-1])
    is_descending = backward_count > np.count_nonzero(utc[1:] > utc[:-1])
    if backward_count <= max(1, len(utc) // 1000) and not is_descending:
        return None
    rows = np.arange(len(utc))[:: -1 if is_descending else 1]
    return rows[np.argsort(utc[rows], kind="stable")]


def find_sequence_bounds(times: Timestamps) -> np.ndarray:
    """Return the bounds of the sequences in `times`, judged by their own usual step."""
    step_s, rows_per_time = estimate_step(times)
    return np.array([0, *find_sequence_starts(times.microseconds, step_s and step_s * rows_per_time), len(times)])


def is_continuation(earlier: Timestamps | None, later: Timestamps | None) -> bool:
    """Return whether the rows at the times `later` follow those at `earlier` without a pause."""
    if not earlier or not later:
        return False
    step_s, rows_per_time = estimate_step(earlier[-10_000:])
    junction = np.array([earlier.microseconds[-1], later.microseconds[0]])
    return step_s is not None and not len(find_sequence_starts(junction, step_s * rows_per_time))


def format_time_range(times: Timestamps | None) -> tuple[str, str] | None:
    """Return the first and the last of `times` as text."""
    return (times.format(0), times.format(-1)) if times else None
