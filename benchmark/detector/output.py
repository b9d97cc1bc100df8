"""Alarm events as lines of CSV or JSON."""

import csv
import io
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from benchmark.core.text import escape_spreadsheet_text
from benchmark.detector.events import ANOMALY, AlarmEvent

COLUMNS = "status", "start", "end", "peak", "peak_at", "outside_limits", "sensors"


@dataclass(frozen=True)
class LineFormat:
    name: Literal["csv", "jsonl"]
    has_entities: bool

    def format_header(self) -> str:
        return _format_csv_row([*COLUMNS, *["entity"] * self.has_entities]) if self.name == "csv" else ""

    def format_events(self, events: Iterable[tuple[str, AlarmEvent]]) -> str:
        format_event = self._format_csv if self.name == "csv" else self._format_json
        return "".join(format_event(entity, event) for entity, event in events)

    def _format_csv(self, entity: str, event: AlarmEvent) -> str:
        alarm = event.alarm
        suffix = "" if alarm.kind == ANOMALY else f" ({alarm.kind})"
        sensors = escape_spreadsheet_text("; ".join(name + suffix for name in alarm.sensors))
        peak, is_outside = f"{alarm.peak:.4g}" if alarm.peak > -np.inf else "", "yes" if alarm.outside_limits else "no"
        cells = event.status, alarm.start, alarm.end, peak, alarm.peak_at, is_outside, sensors
        return _format_csv_row([*cells, *[escape_spreadsheet_text(entity)] * self.has_entities])

    def _format_json(self, entity: str, event: AlarmEvent) -> str:
        peak = float(f"{event.alarm.peak:.4g}") if np.isfinite(event.alarm.peak) else None
        record = {"status": event.status, **vars(event.alarm), "peak": peak}
        return json.dumps(record | ({"entity": entity} if self.has_entities else {})) + "\n"


def _format_csv_row(cells: list) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(cells)
    return line.getvalue()
