"""Static two-sided limits on each sensor. They catch a drift that is slow enough for adaptive scores to follow."""

from dataclasses import dataclass, field

import numpy as np

from benchmark.preprocessing.stationarity import find_nonstationary_channels
from benchmark.storage.arrays import Arrays

BLOCK_COUNT = 9
MIN_MARGIN = 0.25  # of the training range, on each side
MARGIN_HEADROOM = 2
MIN_RANGE = 0.01  # in scaled units, for constant sensors
DEADBAND = 0.5  # in half-widths: how far a sensor must exceed a reported excursion to be flagged again
RECOVERY_ROWS = 1000  # the time constant with which a reported excursion is forgotten once the sensor is back inside


@dataclass(frozen=True)
class Limits:
    """One entry for each scored channel, in scaled units.

    Attributes:
        half_width: Infinite for a channel that has no limits.
        flags_onset_only: Otherwise every row outside the limits is flagged, as in detectors saved by 0.2.0.
    """

    center: np.ndarray
    half_width: np.ndarray
    flags_onset_only: np.ndarray = field(default_factory=lambda: np.array(False))

    @classmethod
    def fit(cls, values: np.ndarray) -> "Limits":
        """Take the range of `values` [row, channel] plus a margin. Non-stationary channels get no limits.

        The margin is calibrated on how far a typical block of rows leaves the range of all other blocks on its worst
        channel. It therefore grows with the number of channels, which keeps false alarms from doing so.
        """
        is_limited = ~find_nonstationary_channels(values)
        blocks = np.array_split(values, min(BLOCK_COUNT, len(values)))
        lows, highs = np.array([(block.min(0), block.max(0)) for block in blocks], float).swapaxes(0, 1)
        low, high = lows.min(0), highs.max(0)
        value_range = np.maximum(high - low, MIN_RANGE)
        overshoots = np.maximum(_compute_overshoots(highs), _compute_overshoots(-lows)) / value_range
        margin = max(MIN_MARGIN, MARGIN_HEADROOM * float(np.median(overshoots[:, is_limited].max(1, initial=0))))
        return cls((low + high) / 2, np.where(is_limited, value_range * (0.5 + margin), np.inf), np.array(True))

    def compute_ratios(self, values: np.ndarray) -> np.ndarray:
        """Return each value's distance from the center in half-widths. Above 1 is outside the limits."""
        return np.abs(values - self.center) / self.half_width

    def flag_rows(self, ratios: np.ndarray, state: Arrays) -> np.ndarray:
        """Return the flags of the rows in which a sensor leaves its limits, or moves much further outside them.

        Args:
            ratios: The result of `compute_ratios` for the next chunk of one sequence.
            state: Empty at the start of a sequence. Keys that start with `limit_` are added and updated.
        """
        is_outside = ratios > 1
        if not self.flags_onset_only:
            return is_outside.any(1)
        # Each sensor's excess over 1 that has been reported, and the number of rows that it has since spent inside.
        reported_excess = state.setdefault("limit_reported_excess", np.zeros(len(self.center)))
        inside_counts = state.setdefault("limit_inside_counts", np.zeros(len(self.center), np.int64))
        flags = np.zeros(len(ratios), bool)
        for channel in np.flatnonzero(is_outside.any(0)):
            excess, previous_row = float(reported_excess[channel]), -1 - int(inside_counts[channel])
            rows = np.flatnonzero(is_outside[:, channel])
            for row, new_excess in zip(rows.tolist(), (ratios[rows, channel] - 1).tolist()):
                excess *= (1 - 1 / RECOVERY_ROWS) ** (row - previous_row - 1)
                flags[row] |= new_excess > excess
                excess, previous_row = max(excess, new_excess + DEADBAND), row
            reported_excess[channel], inside_counts[channel] = excess, -1 - previous_row
        inside_counts += len(ratios)
        return flags


def _compute_overshoots(maxima: np.ndarray) -> np.ndarray:
    """Return how far each of `maxima` [block, channel] exceeds those of all other blocks."""
    return (maxima - np.sort(maxima, axis=0)[-min(2, len(maxima))]).clip(min=0)
