"""One entity's signals, score, threshold, events and alarms over time, downsampled for display."""

import base64
from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

BIN_COUNT = 1500
SIGNAL_COUNT = 3


def compute_bin_starts(row_count: int) -> np.ndarray:
    """Return the first row of each of at most BIN_COUNT bins of nearly equal size."""
    bin_count = min(row_count, BIN_COUNT)
    return np.arange(bin_count) * row_count // bin_count


class Envelope(BaseModel, frozen=True):
    """The minimum and maximum of each bin, so that downsampling loses no peak. A bin with no finite value is NaN."""

    offset: float
    data: str  # base64 of the interleaved minima and maxima, less `offset`, as little-endian bfloat16

    @classmethod
    def from_values(cls, values: np.ndarray) -> Self:
        is_finite = np.isfinite(values)
        offset = float(np.median(values[is_finite])) if is_finite.any() else 0.0
        centered = np.where(is_finite, np.clip(values - offset, -1e38, 1e38), np.nan).astype(np.float32)
        starts = compute_bin_starts(len(values))
        extremes = np.column_stack([reduce.reduceat(centered, starts) for reduce in (np.fmin, np.fmax)])
        rounded = (extremes.view(np.uint32) + 0x8000) >> 16
        return cls(offset=offset, data=base64.b64encode(rounded.astype("<u2").tobytes()).decode())

    def decode_values(self) -> np.ndarray:
        """Return the minima and maxima with shape [bin, 2], to about three significant digits."""
        bits = np.frombuffer(base64.b64decode(self.data), "<u2").astype(np.uint32) << 16
        return bits.view(np.float32).astype(float).reshape(-1, 2) + self.offset


class Timeline(BaseModel, frozen=True):
    """What the report shows of one cell on one entity. Row numbers count the entity's test rows from 0."""

    cell_id: str
    entity: str
    row_count: int
    channel_count: int
    score: Envelope
    threshold: float | None  # None if the threshold is not one finite level
    signals: dict[str, Envelope]  # by channel, in descending order of channel score
    are_signals_ranked: bool  # False if the model has no scores per channel, or raised no alarm
    events: list[tuple[int, int]]  # [start, stop) rows, widened to whole bins
    alarms: list[tuple[int, int]]


def build_timeline(
    cell_id: str,
    entity: str,
    *,
    scores: np.ndarray,
    threshold: float | None,
    alarms: np.ndarray,
    labels: np.ndarray | None,
    signals: np.ndarray,
    channels: Sequence[str],
    channel_totals: np.ndarray | None,
) -> Timeline:
    """Downsample one entity's results.

    Args:
        scores: Shape [row]; not finite on rows that have no score.
        alarms: Shape [row], boolean.
        labels: Shape [row], boolean.
        signals: Shape [row, channel].
        channel_totals: Shape [channel]: each channel's score summed over the alarmed rows.
    """
    order = np.arange(len(channels)) if channel_totals is None else np.argsort(-channel_totals, kind="stable")
    return Timeline(
        cell_id=cell_id,
        entity=entity,
        row_count=len(scores),
        channel_count=len(channels),
        score=Envelope.from_values(scores),
        threshold=threshold if threshold is not None and np.isfinite(threshold) else None,
        signals={channels[index]: Envelope.from_values(signals[:, index]) for index in order[:SIGNAL_COUNT]},
        are_signals_ranked=channel_totals is not None and bool(alarms.any()),
        events=[] if labels is None else _find_flagged_ranges(labels),
        alarms=_find_flagged_ranges(alarms),
    )


def _find_flagged_ranges(flags: np.ndarray) -> list[tuple[int, int]]:
    starts = compute_bin_starts(len(flags))
    is_flagged = np.logical_or.reduceat(flags.astype(bool), starts)
    changes = np.flatnonzero(np.diff(is_flagged, prepend=False, append=False))
    return np.append(starts, len(flags))[changes].reshape(-1, 2).tolist()
