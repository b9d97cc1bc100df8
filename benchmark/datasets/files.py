"""A user's own files as a dataset."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from benchmark.core.entity import FIT_FRACTION, Entity
from benchmark.core.exceptions import InputError, MissingDataError
from benchmark.core.labels import require_no_label_leak
from benchmark.core.outliers import find_outliers, mask_values
from benchmark.core.timestamps import format_time_range, is_continuation
from benchmark.datasets.autocorrelation import estimate_window
from benchmark.datasets.base import Dataset
from benchmark.datasets.injection import inject_faults
from benchmark.readers.chunks import is_same_rate
from benchmark.readers.files import FileReader, Recordings
from benchmark.readers.intervals import Intervals, get_comparable_times, parse_time
from benchmark.readers.recordings import Recording
from benchmark.readers.schema import ReadOptions, TableSchema
from benchmark.readers.sources import list_files

INJECTED = "no labels, so it is judged on simulated faults injected into the last quarter of the training data"
TEST_UNUSED = "dataset.test was not used, since no row of it is labelled anomalous; set dataset.label or dataset.events"


@dataclass
class Split:
    """One machine's training and test rows, and what was done to them."""

    train: Recording
    test: Recording | None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Files(Dataset, ReadOptions):
    """Sensor tables in any format that `benchmark.readers` reads; `ReadOptions` has the settings for their columns.

    A time is typed as a date, or as a row index from 0 if the files have no time column.

    Attributes:
        train: The training data: a file, a directory or a list of them.
        test: The test data, likewise.
        path: All data, in place of `train` and `test`.
        train_until: Where `path` is split: a time, a number of rows, or a share of the rows.
        exclude: Intervals to drop, each `[start, end]`, or a file with the columns start and end.
        events: The anomalies as intervals, written like `exclude`.
        resample: The interval over which rows are averaged, such as 5min.
        inject: Without labels, evaluate on simulated faults.
        mask_outliers: Treat far-off training values, such as -9999, as missing.
    """

    origin = "Check dataset.path, or dataset.train and dataset.test."
    window: PositiveInt | None = None
    stride: PositiveInt | None = None
    gauss_window: PositiveInt | None = None
    context_rows: NonNegativeInt | None = None
    train: Any = None
    test: Any = None
    path: Any = None
    train_until: Any = None
    exclude: Any = None
    events: Any = None
    resample: str | None = None
    inject: bool = False
    mask_outliers: bool = True

    def list_files(self, root: Path) -> list[Path]:
        if self.path is None and self.train is None:
            raise MissingDataError("dataset=files needs dataset.path, or dataset.train and dataset.test")
        if self.path is not None and (self.train is not None or self.test is not None):
            raise InputError("give dataset.path, or dataset.train and dataset.test, but not both")
        intervals = [Path(value).expanduser() for value in (self.events, self.exclude) if isinstance(value, str | Path)]
        return [*list_files(self.path), *list_files(self.train), *list_files(self.test), *intervals]

    def read_entities(self, root: Path) -> list[Entity]:
        """Return one entity named `files`, or one for each machine. Each has the resolved schema as JSON."""
        groups = [list_files(paths) for paths in (self.path, self.train, self.test) if paths is not None]
        reader = FileReader.from_options(self)
        sides = reader.read_groups(*groups)
        if self.label and all(recording.labels is None for side in sides for recording in side.values()):
            raise InputError(f"no file has the column {self.label!r} that dataset.label names")
        splits, notes = self._split_recordings(sides, groups[0][0], reader.schema)
        source_step_s, rows_per_time = next(iter(splits.values())).train.step
        if rows_per_time > 1:
            notes.append(f"about {rows_per_time} rows share each time, and are taken to follow each other evenly")
        missing_codes = self._mask_outliers(list(splits.values()), reader.schema.channels)
        entities = [
            self._build_entity(name or "files", reader.schema.channels, split, [*reader.notes, *notes], source_step_s)
            for name, split in splits.items()
        ]
        steps_s = {entity.name: 1 / entity.rate_hz for entity in entities if entity.rate_hz}
        resolved = {
            "missing_codes": missing_codes,
            "resample": self.resample,
            "source_step_s": source_step_s,
            "step_s": next(iter(steps_s.values()), None),
            "entity_steps_s": steps_s if reader.schema.entity_column else {},
            "rows_per_time": rows_per_time,
        }
        schema = reader.schema.model_copy(update=resolved).model_dump(mode="json")
        return [replace(entity, schema=schema) for entity in entities]

    def describe_differences(self, entities: list[Entity]) -> list[str]:
        return [note for note in (INJECTED, TEST_UNUSED) if any(note in entity.notes for entity in entities)]

    def infer_settings(self, entities: list[Entity]) -> dict[str, Any]:
        """Return a window of 16 to 128 rows from the autocorrelation, and at most a tenth of the longest sequence."""
        train = entities[0].train
        longest = max(train.slice_rows(0, max(1, entities[0].training.validation_start)), key=len)[:20_000]
        is_finite = np.isfinite(longest)
        usable = longest[:, is_finite.mean(0) > 0.5]
        if not np.isfinite(usable).all():
            usable = np.where(np.isfinite(usable), usable, np.ma.masked_invalid(usable).mean(0).data)
        window = min(max(estimate_window([usable]), 16), 128, max(2, int(train.lengths.max()) // 10))
        return {
            "window": window,
            "context_rows": window,
            "stride": min(1 + train.rows // 50_000, window),
            "gauss_window": max(100, min(train.rows, 100_000)),
        }

    def _split_recordings(
        self, sides: list[Recordings], first_path: Path, schema: TableSchema
    ) -> tuple[dict[str | None, Split], list[str]]:
        """Apply `events`, `train_until` and `exclude`. Return the machines' splits, and notes on those left out."""
        options = self.to_read_options()
        if self.dayfirst is None and schema.time_format in ("dmy", "mdy"):
            options = replace(options, dayfirst=schema.time_format == "dmy")
        exclude = Intervals.parse(self.exclude, "dataset.exclude", options)
        _require_rows_in_intervals(
            exclude, [recording for side in sides for recording in side.values()], self.test is None
        )
        if self.events is not None:
            events = Intervals.parse(self.events, "dataset.events", options)
            _require_rows_in_intervals(events, list(sides[-1].values()), True)
            for name, recording in sides[-1].items():
                sides[-1][name] = replace(recording, labels=events.compute_mask(recording.times, recording.series.rows))
        until = self._get_train_until(sides, first_path)
        splits, notes = {}, []
        for name in {**sides[0], **sides[-1]}:
            recordings = [side.get(name) for side in sides]
            masks = [
                None if part is None else ~exclude.compute_mask(part.times, part.series.rows) for part in recordings
            ]
            if until is not None:
                is_training = _mask_rows_before(sides[0][name], until, options)
                recordings, masks = recordings * 2, [masks[0] & is_training, masks[0] & ~is_training]  # type: ignore[operator]
            selected = [
                part.select_rows(mask) if part and mask is not None and mask.any() else None
                for part, mask in zip(recordings, masks)
            ]
            if selected[0] and selected[-1]:
                splits[name] = Split(selected[0], selected[1] if len(selected) > 1 else None)
                continue
            side_name = "test" if selected[0] else "training"
            span = _describe_span(sides[0].get(name) or sides[-1][name])
            notes.append(f"{name}: left out, since it has no {side_name} rows")
        if not splits:
            raise InputError(f"no {side_name} rows are left; check dataset.train_until and dataset.exclude ({span})")
        return splits, notes

    def _get_train_until(self, sides: list[Recordings], first_path: Path) -> Any:
        if len(sides) > 1:
            if self.train_until is not None:
                raise InputError("dataset.train_until splits one set of files, so it cannot go with dataset.test")
            return None
        if self.train_until is not None:
            return self.train_until
        if match := re.search(r"_tr_(\d+)_", first_path.name):  # TSB-AD's file names give the training length
            return int(match[1])
        if self.path is not None and any(part.labels is not None and part.labels.any() for part in sides[0].values()):
            raise InputError("set dataset.train_until to the time, row or share at which the test data starts")
        return None

    def _mask_outliers(self, splits: list[Split], channels: tuple[str, ...]) -> dict[str, tuple[float, ...]]:
        """Mask far-off training values, and missing-value codes in any row. Return the codes by channel."""
        codes: dict[str, tuple[float, ...]] = {}
        for split in splits if self.mask_outliers else ():
            outliers = find_outliers(split.train.series.values, channels)
            mask_values(split.train.series.values, channels, outliers.values)
            split.notes += outliers.notes
            codes |= {name: tuple(sorted({*codes.get(name, ()), *values})) for name, values in outliers.codes.items()}
        for recording in (part for split in splits for part in (split.train, split.test) if part):
            mask_values(recording.series.values, channels, codes)
        return codes

    def _build_entity(
        self, name: str, channels: tuple[str, ...], split: Split, notes: list[str], source_step_s: float | None
    ) -> Entity:
        train, test, notes = split.train, split.test, [*notes, *split.notes]
        exempt = [channel for channel in channels if self.is_listed("sensors", channel)]
        if (labelled := test or train).labels is not None:
            advice = "list it in dataset.ignore, or in dataset.sensors if it is a real sensor"
            require_no_label_leak(channels, labelled.series.values, labelled.labels, advice, exempt)
        if self.resample:
            train = train.resample_rows(self.resample, source_step_s)
            test = test and test.resample_rows(self.resample, source_step_s)
        if train.labels is not None and train.labels.any():
            notes.append(f"{train.labels.sum()} training rows are labelled anomalous; dataset.exclude can drop them")
        step_s, is_contiguous = train.step_s, test is not None and self._is_contiguous(train, test)
        causes: dict[int, tuple[int, ...]] = {}
        if self.inject and (test is None or test.labels is None or not test.labels.any()):
            sequence_starts = train.series.bounds
            train, test, causes = _split_with_faults(train)
            is_contiguous = train.series.rows not in sequence_starts
            notes += [INJECTED] if self.test is None else [INJECTED, TEST_UNUSED]
        elif test is None:
            test = replace(train, labels=None)
            notes.append("no test data, so the training rows are scored")
        elif not is_same_rate(step_s, test.step_s):
            raise InputError(
                f"training has a row every {step_s:g} s and testing every {test.step_s:g} s; set dataset.resample"
            )
        sizes = [
            f"{side_name}: {side.series.rows:,} rows in {len(side.series)} sequences"
            for side_name, side in (("training", train), ("test", test))
        ]
        return Entity(
            name,
            channels,
            train.series,
            test.series,
            test.labels,
            causes,
            rate_hz=1 / step_s if step_s else None,
            notes=(*sizes, *notes),
            continues_training=is_contiguous,
            time_range=format_time_range(train.times),
        )

    def _is_contiguous(self, train: Recording, test: Recording) -> bool:
        """Return whether the test rows directly follow the training rows. Without times, only within one file."""
        if train.times is None or test.times is None:
            return self.test is None and self.exclude is None and len(list_files(self.path or self.train)) == 1
        return is_continuation(train.times, test.times)


def _describe_span(recording: Recording) -> str:
    if time_range := format_time_range(recording.times):
        return f"the data runs from {time_range[0]} to {time_range[1]}"
    return f"the data has {recording.series.rows} rows"


def _require_rows_in_intervals(intervals: Intervals, recordings: list[Recording], is_required: bool) -> None:
    """Raise InputError for an interval that has no row, which is usually a typing error."""
    for interval in intervals.items if is_required else ():
        masks = (intervals.compute_interval_mask(interval, part.times, part.series.rows) for part in recordings)
        if not any(mask.any() for mask in masks):
            start, end = interval.bounds
            raise InputError(f"{intervals.setting}: no row lies from {start} to {end}; {_describe_span(recordings[0])}")


def _mask_rows_before(recording: Recording, until: Any, options: ReadOptions) -> np.ndarray:
    row_count = recording.series.rows
    if isinstance(until, int | float):
        return np.arange(row_count) < (until * row_count if until < 1 else until)
    if recording.times is None:
        raise InputError("dataset.train_until is a time, but the files have no time column; give a row number")
    return np.less(*get_comparable_times(recording.times, parse_time(until, "dataset.train_until", options)))


def _split_with_faults(normal: Recording) -> tuple[Recording, Recording, dict[int, tuple[int, ...]]]:
    """Return the first 75% of the rows, the rest with simulated faults on varying channels, and the faults' causes."""
    is_training = np.arange(normal.series.rows) < FIT_FRACTION * normal.series.rows
    train, test = normal.select_rows(is_training), normal.select_rows(~is_training)
    labels, causes = inject_faults(train.series, test.series)
    return train, replace(test, labels=labels), causes
