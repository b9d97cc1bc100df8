"""The entity: one machine's training rows, test rows and labels."""

# Only `Entity.of` needs pandas.
__lazy_modules__ = ["benchmark.core.frames", "benchmark.core.labels"]

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from benchmark.core.exceptions import InputError
from benchmark.core.frames import align_rows, split_time, to_values
from benchmark.core.labels import find_label_columns, parse_labels, require_no_label_leak
from benchmark.core.names import match_columns
from benchmark.core.outliers import Outliers, find_outliers, mask_values
from benchmark.core.sequences import Sequences
from benchmark.core.timestamps import (
    Timestamps,
    estimate_step,
    find_sequence_bounds,
    find_time_order,
    format_time_range,
    is_continuation,
)

FIT_FRACTION = 0.75


@dataclass(frozen=True)
class TrainingData:
    """A model's input for fitting: preprocessed training values, without labels."""

    series: Sequences  # the rows to fit
    scored: tuple[int, ...]  # indices of the channels to return errors for
    with_validation: Sequences | None = None  # `series` plus the validation rows, for early stopping only

    @property
    def channels(self) -> int:
        return self.series.values.shape[1]

    @property
    def all_rows(self) -> Sequences:
        return self.with_validation or self.series

    @property
    def validation_start(self) -> int:
        """The index of the first validation row. Without a hold-out, as in Garg et al., at 75% of `series`."""
        return self.series.rows if self.with_validation else int(FIT_FRACTION * self.series.rows)


@dataclass(frozen=True)
class Entity:
    """One machine, plant or fold. Values have shape (row, channel)."""

    name: str
    channels: tuple[str, ...]
    train: Sequences
    test: Sequences
    labels: np.ndarray | None = None  # True on the anomalous test rows
    causes: Mapping[int, tuple[int, ...]] = field(default_factory=dict)  # an event's first row -> channels at fault
    scored: tuple[int, ...] = ()  # indices of the channels to score; by default all
    validation_start_index: int | None = None  # no row from this index on is fitted; by default from the protocol
    anomaly_types: tuple[str, ...] = ()  # each test sequence's anomaly type, where sequences are graded one by one
    rate_hz: float | None = None
    notes: tuple[str, ...] = ()  # one sentence for each step of reading and preprocessing
    continues_training: bool = False  # the first test row directly follows the last training row
    unmatched_causes: tuple[str, ...] = ()  # entries of the source's cause table that belong to no labelled event
    context_rows: int = 0  # at most this many leading rows of a test sequence are not evaluated; the dataset sets it
    vus_buffer: int | None = None  # in rows; overrides the dataset's for this entity
    schema: dict[str, Any] | None = None  # the JSON of the readers.schema.TableSchema with which a table was read
    time_range: tuple[str, str] | None = None  # the first and last training time
    dataset_settings: Mapping[str, Any] = field(default_factory=dict)  # window, scaling and the like; load() sets it

    def __post_init__(self) -> None:
        for side, values in ("training", self.train.values), ("test", self.test.values):
            if not len(values):
                raise InputError(f"{self.name} has no {side} rows")
            if values.shape[1:] != (len(self.channels),):
                raise InputError(f"{self.name}: {len(self.channels)} channels, but {side} data of shape {values.shape}")
        if self.labels is not None and self.labels.shape != (self.test.rows,):
            raise InputError(f"{self.name}: {len(self.labels)} labels for {self.test.rows} test rows")
        object.__setattr__(self, "scored", self.scored or tuple(range(len(self.channels))))

    @classmethod
    def of(
        cls,
        train: Any,
        test: Any = None,
        labels: Any = None,
        name: str = "data",
        rate_hz: float | None = None,
        *,
        mask_outliers: bool = True,
    ) -> "Entity":
        """Build an entity from data frames or arrays of shape (row, channel).

        A time index or time column gives the rate, puts the rows in time order and splits them at pauses, as in a file.
        Columns with the names of labels, such as `anomaly` or `fault_flag`, are left out.

        Args:
            train: The training rows.
            test: The test rows, whose columns are matched by name; by default the training rows.
            labels: One label for each test row: 0 and 1, booleans, or words such as Normal and Attack. A Series or
                data frame is aligned on the index of `test`.
            name: The entity's name.
            rate_hz: Rows per second; by default from the times.
            mask_outliers: Treat far-off training values, such as -9999, as missing.

        Raises:
            InputError: The shapes or indexes do not match, a value is not a number, or a channel copies the labels.
        """
        if labels is not None:
            labels = parse_labels(align_rows(labels, test, "labels", "test"))
        train, train_times = split_time(train, "the training data")
        test, test_times = (train, train_times) if test is None else split_time(test, "the test data")
        label_columns = []
        if hasattr(train, "columns") and hasattr(test, "columns"):
            train = train.drop(columns=(label_columns := find_label_columns(train)))
            test = test[match_columns(list(train.columns), test.columns, "the test data")]
        training, testing = _sort_rows(train, train_times), _sort_rows(test, test_times, labels)
        channels = tuple(map(str, getattr(train, "columns", range(training.series.values.shape[1]))))
        step_s, rows_per_time = estimate_step(training.times)
        rate_hz = rate_hz or (1 / step_s if step_s else None)
        entity = cls(
            name,
            channels,
            training.series,
            testing.series,
            testing.labels,
            rate_hz=rate_hz,
            continues_training=is_continuation(training.times, testing.times),
            time_range=format_time_range(training.times),
        )
        if entity.labels is not None:
            require_no_label_leak(channels, entity.test.values, entity.labels, "drop it from train and test")
        notes = [f"{column}: looks like a label, so not used as a sensor" for column in label_columns]
        outliers = find_outliers(entity.train.values, channels) if mask_outliers else Outliers({}, {}, [])
        sides = {}
        for side, codes in ("train", outliers.values), ("test", outliers.codes):
            if codes:  # the arrays can be the caller's
                sides[side] = getattr(entity, side).map(np.copy)
                mask_values(sides[side].values, channels, codes)
        schema = {
            "channels": list(channels),
            "step_s": 1 / rate_hz if rate_hz else None,
            "rows_per_time": rows_per_time,
            "missing_codes": outliers.codes,
        }
        return replace(entity, notes=(*notes, *outliers.notes), schema=schema, **sides)

    @property
    def training(self) -> TrainingData:
        if self.validation_start_index is None:
            return TrainingData(self.train, self.scored)
        return TrainingData(self.train.slice_rows(0, self.validation_start_index), self.scored, self.train)


class _OrderedRows(NamedTuple):
    series: Sequences
    times: Timestamps | None
    labels: np.ndarray | None


def _sort_rows(data: Any, times: Timestamps | None, labels: np.ndarray | None = None) -> _OrderedRows:
    values = to_values(data)
    if times is None or (labels is not None and len(labels) != len(values)):
        return _OrderedRows(Sequences.from_arrays([values]), times, labels)
    if (order := find_time_order(times)) is not None:
        values, times, labels = values[order], times[order], None if labels is None else labels[order]
    return _OrderedRows(Sequences(values, find_sequence_bounds(times)), times, labels)
