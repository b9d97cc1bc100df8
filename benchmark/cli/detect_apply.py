"""`benchmark detect` and `benchmark detect acknowledge`: the commands that read a saved detector."""

__lazy_modules__ = ["benchmark.detector.plot"]

import logging
import sys
from contextlib import ExitStack
from typing import Any

import numpy as np
from hydra.core.override_parser.overrides_parser import OverridesParser

from benchmark.cli.detect_keys import AcknowledgeKeys, ApplyKeys, SavedDetectorKeys
from benchmark.cli.settings import validate_settings
from benchmark.core.exceptions import InputError, require_one_of
from benchmark.detector.alarms import count_gap_rows
from benchmark.detector.checkpoint import Checkpoint, get_file_position
from benchmark.detector.detector import Detector
from benchmark.detector.masks import RowMask
from benchmark.detector.output import LineFormat
from benchmark.detector.plot import save_plot
from benchmark.detector.serialization import compute_fit_digest
from benchmark.detector.session import MonitoringSession, RowRecorder
from benchmark.pipeline.components import import_target
from benchmark.readers.chunks import read_file_chunks
from benchmark.readers.schema import APPLY_SETTINGS, TableSchema
from benchmark.readers.stream import StreamReader
from benchmark.sweep.configuration import quote_override

log = logging.getLogger(__name__)


def apply_detector(texts: dict[str, str]) -> None:
    keys, detector, table = _load_detector(ApplyKeys, texts)
    count_gap_rows(keys.gap, table.step_s)
    mask = RowMask.from_settings(table, None if keys.exclude is None else _parse_value(keys.exclude), keys.running)
    if not table.entity_column:
        detector.resolve_entity(keys.entity)
    session = MonitoringSession(detector, mask, keys.gap, keys.entity, keys.continues_training)
    line_format = LineFormat(keys.format, has_entities=bool(table.entity_column) or len(detector.pipelines) > 1)
    if detector.delay:
        log.info("This detector looks ahead, so each alarm comes %g rows late.", detector.delay)
    (_process_stream if keys.input == "-" else _process_files)(keys, session, line_format)
    if not session.row_counts:
        log.warning("The input had no rows.")


def acknowledge_sensors(texts: dict[str, str]) -> None:
    keys, detector, table = _load_detector(AcknowledgeKeys, texts)
    entity = detector.resolve_entity(keys.entity)
    parts = [chunk.values for chunk in read_file_chunks(keys.input, table) if chunk.entity in (None, entity)]
    if not parts:
        raise InputError(f"{keys.input} has no rows of {entity}")
    sensors = [keys.sensors] if keys.sensors in detector.channels else keys.sensors.strip("[]").split(",")
    updated = detector.acknowledge(sensors, np.concatenate(parts), entity)
    updated.save(keys.detector.expanduser(), overwrite=True)
    print(*updated.notes[len(detector.notes) :], sep="\n")


def _process_files(keys: ApplyKeys, session: MonitoringSession, line_format: LineFormat) -> None:
    if keys.checkpoint:
        raise InputError("checkpoint is for a stream; pipe the file to standard input and omit input")
    if keys.plot:
        require_one_of("the suffix of plot", keys.plot.suffix.lower(), ".png", ".svg", ".pdf")
        session.recorder = RowRecorder()
    events = [
        event for chunk in read_file_chunks(keys.input, session.mask.table) for event in session.process_chunk(chunk)
    ]
    events = [(entity, event) for entity, event in [*events, *session.finish_input(False)] if event.status != "started"]
    _write_text(line_format.format_header() + line_format.format_events(events))
    if keys.plot and session.recorder:
        save_plot(keys.plot.expanduser(), session.detector, session.recorder, events)


def _process_stream(keys: ApplyKeys, session: MonitoringSession, line_format: LineFormat) -> None:
    if keys.plot:
        raise InputError("plot needs input=PATH: a stream's rows are not kept")
    for pipeline in session.detector.pipelines.values():
        pipeline.require_streaming()
    checkpoint = None
    with ExitStack() as stack:
        if not (position := get_file_position(sys.stdout.buffer)) or not position[1] or not keys.checkpoint:
            _write_text(line_format.format_header())
        if keys.checkpoint:
            checkpoint = Checkpoint(
                keys.checkpoint.expanduser(), compute_fit_digest(session.detector.pipelines), sys.stdout.buffer
            )
            stack.enter_context(checkpoint.acquire_lock())
            if state := checkpoint.restore_state():
                session.restore_state(state)
        last_times = {entity or None: np.datetime64(time, "us") for entity, time in session.last_times.items()}
        reader, has_new_rows = StreamReader(session.mask.table, resume_after=last_times or None), False
        for chunk in reader.read_chunks(sys.stdin.buffer):
            text, has_new_rows = line_format.format_events(session.process_chunk(chunk)), True
            checkpoint.save_state(session.get_state(), text) if checkpoint else _write_text(text)
        if has_new_rows:
            _write_text(line_format.format_events(session.finish_input(is_resumable=bool(checkpoint))))
    if reader.problem_counts:
        log.warning("Skipped: %s", ", ".join(f"{count:,} {kind}" for kind, count in reader.problem_counts.items()))


def _load_detector[Keys: SavedDetectorKeys](
    schema: type[Keys], texts: dict[str, str]
) -> tuple[Keys, Detector, TableSchema]:
    """Return the command's keys, the detector, and its table schema with the overrides in `texts`."""
    texts = {key.removeprefix("dataset."): text for key, text in texts.items()}
    for key in texts:
        require_one_of("a key", key, *schema.model_fields, *APPLY_SETTINGS)
    keys = validate_settings(schema, {key: text for key, text in texts.items() if key not in APPLY_SETTINGS})
    classes = [import_target(target) for target in (keys.classes or "").split(",") if target]
    detector = Detector.load(keys.detector.expanduser(), classes)
    table = detector.sources.get(keys.entity or "", next(iter(detector.sources.values()))).table
    return (
        keys,
        detector,
        table.with_settings(**{key: _parse_value(texts[key]) for key in APPLY_SETTINGS if key in texts}),
    )


def _parse_value(text: str) -> Any:
    """Parse a value as a sweep does."""
    override = OverridesParser.create().parse_override(quote_override(f"value={text}"))
    return text.split(",") if override.is_sweep_override() else override.value()


def _write_text(text: str) -> None:
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
