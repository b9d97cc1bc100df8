"""An alarm, and a change of its status."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

ANOMALY = "anomaly"

type GetTime = Callable[[int], Any]  # from an index into a chunk of readings


@dataclass(frozen=True)
class Alarm:
    """One anomaly, or one sensor's fault. Its times are those passed to `AlarmLog.feed`, or else row numbers.

    Attributes:
        kind: `anomaly`, `no data` or `frozen`.
        start: The time of its first row.
        end: The time of its last row so far.
        sensors: Up to three sensors, the one that contributes most first.
        peak: The highest score, or -inf if it has none.
        peak_at: The time of that score.
        outside_limits: Whether a sensor left its static limits.
    """

    kind: str
    start: Any
    end: Any
    sensors: Sequence[str] = ()
    peak: float = -np.inf
    peak_at: Any = None
    outside_limits: bool = False


class AlarmEvent(NamedTuple):
    row: int  # the row of the sequence at which the event became known
    status: Literal["started", "ended", "ongoing", "unscored"]
    alarm: Alarm
