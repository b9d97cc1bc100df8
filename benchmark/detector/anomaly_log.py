"""Flagged rows merged into alarms, sensor by sensor, so that an open alarm does not hide a fault elsewhere."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from benchmark.detector.events import ANOMALY, Alarm, AlarmEvent, GetTime
from benchmark.pipeline.stream import Readings

MAX_NAMED_SENSORS = 3
MIN_SHARE = 0.25  # of the highest sensor's contribution, for another sensor to count as contributing

type OpenAlarm = dict[str, Any]


class AnomalyLog:
    """An alarm holds each sensor that contributed to one of its rows, until that sensor is quiet for `gap` rows.

    A sensor that stays outside its limits is not quiet, although only the start of its excursion is flagged.

    A row that is flagged because of a sensor that no alarm holds starts a new alarm, unless one started within the last
    `gap` rows: one fault often reaches several sensors in turn.
    """

    def __init__(self, names: Sequence[str], gap: int, threshold: float) -> None:
        self.names, self.gap, self.threshold = names, gap, threshold
        self.state: dict[str, Any] = {"alarms": [], "row_count": 0}

    def process_readings(self, readings: Readings, get_time: GetTime) -> Iterator[AlarmEvent]:
        for index in np.flatnonzero(readings.alarm | (readings.limit_ratios > 1).any(1)).tolist():
            row = readings.first_row + index
            yield from self._close_alarms(row)
            is_started, sensor_masks = self._assign_sensors(readings, index, get_time)
            for alarm, sensors in zip(self.state["alarms"], sensor_masks):
                if sensors is not None:
                    self._extend_alarm(alarm, sensors, readings, index, get_time(index))
            if is_started:
                yield AlarmEvent(row, "started", self._summarize_alarm(self.state["alarms"][-1]))
        self.state["row_count"] = readings.first_row + len(readings.alarm)
        yield from self._close_alarms(self.state["row_count"])

    def list_open_alarms(self) -> list[tuple[Alarm, bool]]:
        last_row = self.state["row_count"] - 1
        return [(self._summarize_alarm(alarm), alarm["last_row"] == last_row) for alarm in self.state["alarms"]]

    def _assign_sensors(
        self, readings: Readings, index: int, get_time: GetTime
    ) -> tuple[bool, list[np.ndarray | None]]:
        """Return whether the row starts an alarm, and for each open alarm the mask of the sensors that extend it."""
        row, alarms = readings.first_row + index, self.state["alarms"]
        is_cause, is_involved = self._find_sensors(readings, index)
        masks = [is_involved & (row - alarm["sensor_rows"] <= self.gap) for alarm in alarms]
        if not readings.alarm[index]:
            return False, [mask if mask.any() else None for mask in masks]
        is_new = is_involved & ~np.any(masks, 0)
        # A model without channel scores names no cause. Its rows belong to the latest alarm.
        owner = next((i for i, mask in enumerate(masks) if (mask & is_cause).any()), len(alarms) - 1)
        is_started = not alarms or ((is_new & is_cause).any() and row - alarms[-1]["first_row"] > self.gap)
        if is_started:
            alarms.append(self._create_alarm(row, get_time(index)))
            masks.append(is_new)
        if is_started or (is_new & is_cause).any():
            owner = len(alarms) - 1
        masks[owner] |= is_new
        return bool(is_started), [mask if mask.any() or i == owner else None for i, mask in enumerate(masks)]

    def _find_sensors(self, readings: Readings, index: int) -> tuple[np.ndarray, np.ndarray]:
        """Return masks of the sensors that caused the row's flag, and of all that contribute or are outside limits."""
        is_outside = readings.limit_ratios[index] > 1
        if readings.alarm[index] and (readings.score[index] > self.threshold or not is_outside.any()):
            excess = _subtract_median(readings.channel_scores[index])
            if excess.max() > 0:
                return excess == excess.max(), is_outside | (excess >= MIN_SHARE * excess.max())
        return is_outside, is_outside

    def _extend_alarm(self, alarm: OpenAlarm, sensors: np.ndarray, readings: Readings, index: int, time: Any) -> None:
        row, score, ratios = readings.first_row + index, float(readings.score[index]), readings.limit_ratios[index]
        alarm["last_row"], alarm["end"], alarm["sensor_rows"][sensors] = row, time, row
        alarm["ratio_sums"] += ratios * (sensors & (ratios > 1))
        if readings.alarm[index]:
            excess = _subtract_median(readings.channel_scores[index])
            alarm["score_sums"] += excess * sensors
            is_own_score = sensors[excess.argmax()] or len(self.state["alarms"]) == 1 or alarm["first_row"] == row
            if is_own_score and score > alarm["peak"]:
                alarm["peak"], alarm["peak_at"] = score, time

    def _create_alarm(self, row: int, time: Any) -> OpenAlarm:
        return {
            **dict.fromkeys(["start", "end", "peak_at"], time),
            **dict.fromkeys(["first_row", "last_row"], row),
            "peak": -np.inf,
            "sensor_rows": np.full(len(self.names), -np.inf),  # the last row to which each sensor contributed
            "score_sums": np.zeros(len(self.names)),
            "ratio_sums": np.zeros(len(self.names)),
        }

    def _close_alarms(self, next_row: int) -> Iterator[AlarmEvent]:
        alarms = self.state["alarms"]
        self.state["alarms"] = [alarm for alarm in alarms if next_row - alarm["last_row"] <= self.gap]
        for alarm in alarms:
            if next_row - alarm["last_row"] > self.gap:
                yield AlarmEvent(alarm["last_row"] + self.gap, "ended", self._summarize_alarm(alarm))

    def _summarize_alarm(self, alarm: OpenAlarm) -> Alarm:
        """Name the sensors that were outside their limits, longest and furthest first, or else the highest scoring."""
        is_outside = bool(alarm["ratio_sums"].any())
        totals = alarm["ratio_sums"] if is_outside else alarm["score_sums"]
        order = np.argsort(-totals, kind="stable")[:MAX_NAMED_SENSORS]
        sensors = [self.names[index] for index in order if totals[index] > MIN_SHARE * totals.max()]
        return Alarm(ANOMALY, alarm["start"], alarm["end"], sensors, alarm["peak"], alarm["peak_at"], is_outside)


def _subtract_median(channel_scores: np.ndarray) -> np.ndarray:
    return channel_scores - np.median(channel_scores) if len(channel_scores) > 1 else channel_scores
