"""The user's settings for reading a table, and the schema that reading resolves."""

import codecs
import re
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from pydantic import AfterValidator, BaseModel, ConfigDict, PositiveFloat, PositiveInt

from benchmark.core.exceptions import InputError
from benchmark.core.names import normalize_name
from benchmark.core.outliers import mask_values
from benchmark.core.settings import Validated, validate_value
from benchmark.core.time_parsing import NAMED_FORMATS
from benchmark.readers.numbers import parse_number
from benchmark.readers.resampling import parse_duration
from benchmark.readers.sources import to_list

APPLY_SETTINGS = (
    *("time", "time_format", "timezone", "dayfirst", "decimal", "encoding"),
    *("na_values", "tag_column", "entity_column", "resample"),
)


def _check_encoding(name: str) -> str:
    try:
        b"".decode(codecs.lookup(name).name), "a".encode(name)
    except LookupError as error:
        raise ValueError("use a text encoding such as utf-8, cp1252 or utf-16") from error
    return name


def _check_timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise ValueError("use an IANA zone such as Europe/Berlin") from error
    return name


def _check_time_format(name: str) -> str:
    if "%" in name:
        try:
            pd.to_datetime(["0"], format=name, errors="coerce")
        except re.error as error:
            raise ValueError("a directive occurs twice") from error
    elif name not in NAMED_FORMATS:
        raise ValueError(f"use a strptime format such as '%d/%m/%Y %H:%M', or one of {', '.join(NAMED_FORMATS)}")
    return name


type TimeFormat = Annotated[str, AfterValidator(_check_time_format)]
type Scalar = bool | int | float | str
type OneOrMore = Scalar | list[Scalar] | None


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Validated):
    """Settings that resolve what a table leaves open. Each is detected if None; false means no such column.

    Attributes:
        time: The time column, or a date and a clock column.
        time_format: A strptime format, or one of `core.time_parsing.NAMED_FORMATS`.
        timezone: The IANA zone of times without an offset, and the zone in which times are written.
        dayfirst: Whether the day leads in dates such as 01/02/2024.
        tag_column: The column or columns that name the sensor in a table with one reading a row.
        entity_column: The column that names the machine.
        label: The label column.
        anomalous: The label values that mean an anomaly.
        ignore: Columns or tags that are not sensors.
        sensors: Columns or tags that are sensors although they look like labels or row counters.
        na_values: Numbers or words that mean a missing value.
        decimal: The decimal mark.
        encoding: The text encoding.
    """

    time: OneOrMore = None
    time_format: TimeFormat | None = None
    timezone: Annotated[str, AfterValidator(_check_timezone)] | None = None
    dayfirst: bool | None = None
    tag_column: OneOrMore = None
    entity_column: Scalar | None = None
    label: Scalar | None = None
    anomalous: OneOrMore = None
    ignore: OneOrMore = None
    sensors: OneOrMore = None
    na_values: OneOrMore = None
    decimal: Literal["point", "comma"] | None = None
    encoding: Annotated[str, AfterValidator(_check_encoding)] = "utf-8-sig"

    @property
    def decimal_mark(self) -> str | None:
        return {"point": ".", "comma": ",", None: None}[self.decimal]

    @property
    def missing_words(self) -> set[str]:
        return {normalize_name(value) for value in to_list(self.na_values)}

    @property
    def missing_numbers(self) -> list[float]:
        numbers = (parse_number(str(value), ".") for value in to_list(self.na_values))
        return [number for number in numbers if number is not None]

    def list_names(self, setting: str) -> list[str]:
        """Return the column names that the field `setting` lists; none if it is None or false."""
        return [str(name) for name in to_list(getattr(self, setting)) if name is not False]

    def is_listed(self, setting: str, name: object) -> bool:
        """Return whether the field `setting` lists the column `name`, in any letter case."""
        return normalize_name(name) in map(normalize_name, self.list_names(setting))

    def to_read_options(self) -> "ReadOptions":
        """Return these fields without those that a subclass adds."""
        return ReadOptions(**{setting.name: getattr(self, setting.name) for setting in fields(ReadOptions)})


class TableSchema(BaseModel):
    """How the training table was read. A detector saves it, and reads later files and streams with it.

    What later data shows beyond doubt, such as another separator or column order, overrides the saved value.

    Attributes:
        channels: The sensors, in the order of the value arrays.
        options: The user's settings.
        columns: All columns in order, which name those of later data that has no header.
        separator: The separator, or None if the table was not text.
        decimal: The decimal mark, or None if no number showed it.
        time_columns: The columns that hold the time.
        time_format: The resolved format; `iso` if the dates can be read in one way only.
        clock_digit_count: The width to which a clock column of digits is padded.
        tag_columns: The columns that name the sensor, if the table has one reading a row.
        value_column: The column of those readings.
        tag_grid_us: The interval and the phase, in microseconds, of the grid to which the readings' times are
            rounded if the tags are not sampled together.
        entity_column: The column that names the machine.
        missing_codes: By channel, the numbers that were found to mean a missing value.
        resample: The interval over which rows are averaged, such as 5min.
        source_step_s: The seconds between rows before resampling.
        step_s: The seconds between rows.
        entity_steps_s: The same for each machine.
        rows_per_time: How many rows share one time, where times are coarser than the rate.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    channels: tuple[str, ...]
    options: ReadOptions = ReadOptions()
    columns: tuple[str, ...] = ()
    separator: Literal["\t", ";", "|", ","] | None = None
    decimal: Literal[".", ","] | None = None
    time_columns: tuple[str, ...] = ()
    time_format: TimeFormat | None = None
    clock_digit_count: int = 0
    tag_columns: tuple[str, ...] = ()
    value_column: str | None = None
    tag_grid_us: tuple[PositiveInt, int] | None = None
    entity_column: str | None = None
    missing_codes: dict[str, tuple[float, ...]] = {}
    resample: str | None = None
    source_step_s: PositiveFloat | None = None
    step_s: PositiveFloat | None = None
    entity_steps_s: dict[str, PositiveFloat] = {}
    rows_per_time: PositiveInt = 1

    def with_settings(self, **settings: Any) -> Self:
        """Return this schema with the user's `settings` for later data, whose keys are among APPLY_SETTINGS."""
        if unknown := sorted(settings.keys() - {*APPLY_SETTINGS}):
            raise InputError(f"{unknown[0]} is not a setting for reading; choose from {', '.join(APPLY_SETTINGS)}")
        changes: dict[str, Any] = {}
        if "resample" in settings:
            changes["resample"] = resample = validate_value("resample", settings.pop("resample"), str | None)
            if resample is not None:
                parse_duration(resample, "resample")
        changes["options"] = options = replace(self.options, **settings)
        if "tag_column" in settings:
            changes["tag_columns"] = tuple(options.list_names("tag_column"))
        if "entity_column" in settings:
            changes["entity_column"] = next(iter(options.list_names("entity_column")), None)
        return self.model_copy(update=changes)

    def get_step(self, entity: str | None) -> float | None:
        """Return the seconds between the rows of the machine `entity`."""
        return self.entity_steps_s.get(entity or "", self.step_s)

    def get_time_step(self, entity: str | None) -> float | None:
        """Return the seconds between distinct times of `entity`, to which a pause is compared."""
        if self.resample:
            return parse_duration(self.resample, "resample")
        return (step_s := self.get_step(entity)) and step_s * self.rows_per_time

    def mask_missing(self, values: np.ndarray) -> np.ndarray:
        """Return `values` of shape (row, channel), or a copy with NaN for the codes that mean a missing value."""
        missing_numbers = self.options.missing_numbers
        if self.missing_codes or missing_numbers:
            values = np.where(np.isin(values, missing_numbers), np.nan, values)
            mask_values(values, self.channels, self.missing_codes)
        return values
