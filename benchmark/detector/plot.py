"""A figure of one file's scores, alarms and the sensors that the alarms name."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure, SubFigure

from benchmark.detector.detector import Detector
from benchmark.detector.events import ANOMALY, Alarm
from benchmark.detector.session import EntityEvent, RowRecorder
from benchmark.pipeline.pipeline import Pipeline
from benchmark.storage.files import write_atomically

SENSOR_COUNT = 3
MAX_ENTITIES = 6


def save_plot(path: Path, detector: Detector, recorder: RowRecorder, events: list[EntityEvent]) -> None:
    """Draw the entities with the most alarms, one below the other."""
    alarms = {name: [event.alarm for entity, event in events if entity == name] for name in recorder.times}
    names = sorted(alarms, key=lambda name: -len(alarms[name]))[:MAX_ENTITIES]
    with rc_context({"text.parse_math": False, "date.converter": "concise", "font.size": 9}):
        figure = Figure(figsize=(11, 6 * max(len(names), 1)), layout="constrained")
        for name, subfigure in zip(names, figure.subfigures(max(len(names), 1), squeeze=False).ravel()):
            if len(detector.pipelines) > 1:
                subfigure.suptitle(name)
            series = (np.concatenate(parts[name]) for parts in (recorder.times, recorder.scores, recorder.values))
            _draw_entity(subfigure, detector.pipelines[name], alarms[name], *series)
        with write_atomically(path) as temporary_path:
            figure.savefig(temporary_path, format=path.suffix[1:].lower(), dpi=130)


def _draw_entity(
    subfigure: SubFigure,
    pipeline: Pipeline,
    alarms: list[Alarm],
    times: np.ndarray,
    scores: np.ndarray,
    values: np.ndarray,
) -> None:
    named_counts = Counter(sensor for alarm in alarms for sensor in alarm.sensors)
    sensors = sorted(pipeline.channels, key=lambda sensor: -named_counts[sensor])[:SENSOR_COUNT]
    score_axes, *sensor_axes = subfigure.subplots(len(sensors) + 1, sharex=True)
    score_axes.plot(times, np.where(np.isfinite(scores), scores, np.nan), linewidth=0.7)
    score_axes.axhline(pipeline.alarm_stage.calibration.value, color="grey", linestyle="--", linewidth=0.9)
    score_axes.set_title("Score and threshold. Red: anomaly. Grey: no data, frozen or not scored.", loc="left")
    for axes, sensor in zip(sensor_axes, sensors):
        axes.plot(times, values[:, pipeline.channels.index(sensor)], color="#333333", linewidth=0.7)
        axes.set_title(sensor, loc="left")
    for alarm in alarms:
        span = [
            pd.Timestamp(time).tz_localize(None) if times.dtype.kind == "M" else int(time)
            for time in (alarm.start, alarm.end)
        ]
        for axes in score_axes, *(axes for axes, sensor in zip(sensor_axes, sensors) if sensor in alarm.sensors):
            axes.axvspan(*span, color="#d62728" if alarm.kind == ANOMALY else "grey", alpha=0.25)
