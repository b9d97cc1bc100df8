"""Parse whole time columns with one format, chosen so that time advances evenly."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchmark.core.exceptions import InputError
from benchmark.core.names import normalize_name
from benchmark.core.time_text import (
    DATE_ORDERS,
    DURATION,
    TIMESTAMP_PATTERN,
    Clock,
    parse_clock,
    parse_date,
    parse_elapsed,
)
from benchmark.core.timestamps import Timestamps

SAMPLE_SIZE = 200
DAY_US = 86_400 * 10**6
UNITS_US = {"h": 3.6e9, "min": 6e7, "s": 1e6, "ms": 1e3}
EPOCH_UNITS_US = {"epoch_ns": 1e-3, "epoch_us": 1.0, "epoch_ms": 1e3, "epoch_s": 1e6}
NAMED_FORMATS = (*DATE_ORDERS, "iso", "clock", "excel", *UNITS_US, *EPOCH_UNITS_US)
EXCEL_DAY_RANGE, EXCEL_UNIX_EPOCH = (20_000, 80_000), 25_569  # serial numbers of 1954 to 2119, and of 1970-01-01
DIGIT_FORMATS = {  # by the number of digits
    6: ("%d%m%y", "%m%d%y", "%y%m%d"),
    8: ("%d%m%Y", "%m%d%Y", "%Y%m%d"),
    10: ("%Y%m%d%H", "%d%m%y%H%M", "%m%d%y%H%M", "%y%m%d%H%M"),
    12: ("%d%m%Y%H%M", "%m%d%Y%H%M", "%Y%m%d%H%M", "%d%m%y%H%M%S", "%m%d%y%H%M%S", "%y%m%d%H%M%S"),
    14: ("%d%m%Y%H%M%S", "%m%d%Y%H%M%S", "%Y%m%d%H%M%S"),
    17: ("%Y%m%d%H%M%S%f",),
}
NO_OFFSET = np.iinfo(np.int32).min
NOT_A_TIME = np.datetime64("NaT", "us")


class TimeError(InputError):
    """A time column that needs a setting. The message describes the cell `cells.iloc[0]`."""

    def __init__(self, problem: str, column: "TimeColumn") -> None:
        self.problem, self.column, self.cells = problem, column, column.cells.dropna()
        super().__init__(f"column {column.cells.name!r}: {self.cells.iloc[0]!r} {problem}")


def convert_iso_text(cells: pd.Series) -> pd.Series:
    """Return `cells` as datetimes if all are ISO 8601 text without a zone, and otherwise unchanged."""
    if not isinstance(cells.dtype, pd.StringDtype):
        return cells
    text = pa.array(cells)
    try:
        text[:1].cast(pa.timestamp("us"))  # fails fast, since a failing cast still visits every cell
        return pd.Series(text.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False), cells.index, name=cells.name)
    except pa.ArrowInvalid:
        return cells


@dataclass
class TimeColumn:
    """The cells of a time column: datetimes, numbers or text.

    Attributes:
        timezone: The IANA zone of times that have no offset, and in which all times are written.
        previous_utc: The time of the row before these cells, if they continue a stream.
        detect_iso: Read ISO 8601 text as such, whatever format is passed to `parse_times`.
    """

    cells: pd.Series
    timezone: str | None = None
    previous_utc: np.datetime64 | None = None
    detect_iso: bool = True

    def __post_init__(self) -> None:
        if self.cells.dtype.kind not in "iufM":
            self.cells = convert_iso_text(self.cells.astype("str")) if self.detect_iso else self.cells.astype("str")

    @cached_property
    def kind(self) -> str:
        """One of datetime, number, clock (a time without a date) and text."""
        if self.cells.dtype.kind in "iufM":
            return "datetime" if self.cells.dtype.kind == "M" else "number"
        sample = self.cells.iloc[:SAMPLE_SIZE].dropna().tolist()
        for kind, pattern in ("number", re.compile(r"\s*-?\d+([.,]\d*)?([eE][-+]?\d+)?\s*")), ("clock", DURATION):
            if 2 * sum(bool(pattern.fullmatch(cell)) for cell in sample) > len(sample):
                return kind
        return "text"

    def list_formats(self, saved_format: str | None) -> list[str]:
        """Return the formats that these cells may have, in order of preference."""
        if self.kind == "number":
            return self._list_digit_formats(saved_format) or [self._infer_unit(saved_format)]
        if self.kind == "text" and len({dates.tobytes() for dates in self._dates.values()}) > 1:
            return list(DATE_ORDERS)
        if self.kind == "clock":
            return ["clock"]
        return [saved_format if saved_format in DATE_ORDERS else "iso"]

    def parse_times(self, time_format: str) -> Timestamps:
        """Return the times in `time_format`, a strptime format or one of NAMED_FORMATS. Invalid cells become NaT."""
        if self.kind == "datetime":
            return self._convert_datetimes(self.cells)
        if "%" in time_format:
            return self._parse_strptime(time_format)
        if time_format in (*DATE_ORDERS, "iso"):
            return self._parse_text(time_format.replace("iso", "ymd"))
        if time_format == "clock":
            return self._parse_clocks()
        if time_format == "excel":  # a serial number is often saved with five decimals, which resolve 0.9 s
            seconds = (self._numbers - EXCEL_UNIX_EPOCH) * 86_400
            is_whole = np.abs(self._numbers * 1e6 - np.round(self._numbers * 1e6)) < 1e-4
            return self._attach_zone(_to_datetimes(np.where(is_whole, seconds.round(), seconds.round(2)) * 1e6))
        times = Timestamps(_to_datetimes(self._numbers * (UNITS_US | EPOCH_UNITS_US)[time_format]))
        return self._convert_to_zone(times) if time_format in EPOCH_UNITS_US else times

    @cached_property
    def _numbers(self) -> np.ndarray:
        cells = self.cells if self.cells.dtype.kind in "iuf" else self.cells.str.replace(",", ".")
        return pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)

    def _list_digit_formats(self, saved_format: str | None) -> list[str]:
        sample = self.cells.iloc[:SAMPLE_SIZE].dropna()
        digit_count = len(_to_text(sample).iloc[0]) if len(sample) else 0
        formats = DIGIT_FORMATS.get(digit_count) or DIGIT_FORMATS.get(digit_count + 1, ())
        if saved_format in formats:
            return list(formats)
        if saved_format == "epoch_s" and formats == DIGIT_FORMATS[10]:
            return []
        if digit_count <= 6 and not self._has_date_name:
            return []
        if formats == DIGIT_FORMATS[10] and sample.nunique() < SAMPLE_SIZE / 2 and self._numbers[0] < 2.05e9:
            formats = formats[:1]  # a few Unix times can pass for dates with a two-digit year
        years = {name: TimeColumn(sample)._parse_strptime(name).utc.astype("datetime64[Y]") for name in formats}
        limits = np.datetime64("1969"), np.datetime64("2100")
        return [name for name, year in years.items() if ((year >= limits[0]) & (year < limits[1])).mean() > 0.95]

    @property
    def _has_date_name(self) -> bool:
        return bool(re.search("date|datum", normalize_name(self.cells.name)))

    def _infer_unit(self, saved_format: str | None) -> str:
        numbers = self._numbers[np.isfinite(self._numbers)]
        magnitude = np.median(np.abs(numbers[:10_000])) if len(numbers) else 0
        named_unit = re.search(r"[ _(\[](ms|s|min|h)[)\]]?$", normalize_name(self.cells.name))
        for name, limit in zip(EPOCH_UNITS_US, (1e17, 1e14, 1e11, 1e9)):
            if magnitude > limit and not (name == "epoch_s" and named_unit and named_unit[1] == "ms"):
                return name
        if named_unit or saved_format in UNITS_US:
            return named_unit[1] if named_unit else str(saved_format)
        if not EXCEL_DAY_RANGE[0] < magnitude < EXCEL_DAY_RANGE[1]:
            return "s"
        is_dense = len(numbers) > 1 and np.median(np.abs(np.diff(numbers))) < 0.05 and np.ptp(numbers) < magnitude / 10
        return "excel" if is_dense or self._has_date_name or saved_format == "excel" else "s"

    def _parse_strptime(self, time_format: str) -> Timestamps:
        text = _to_text(self.cells)
        for digit_count, formats in DIGIT_FORMATS.items():
            if time_format in formats:  # a spreadsheet drops the leading zero
                text = text.str.zfill(digit_count).where(text.str.len() >= digit_count - 1)
        has_zone = "%z" in time_format.lower()
        times = pd.to_datetime(text, format=time_format, errors="coerce", utc=has_zone).dt.tz_localize(None)
        if not has_zone:
            return self._attach_zone(times.to_numpy("datetime64[us]"))
        local_text = text.str.replace(r"(Z|[-+]\d\d:?\d\d)$", "", regex=True)
        local = pd.to_datetime(local_text, format=time_format.removesuffix("%z"), errors="coerce", utc=True)
        offsets_s = (local.dt.tz_localize(None) - times).dt.total_seconds().fillna(0).to_numpy(np.int32)
        return self._convert_to_zone(Timestamps(times.to_numpy("datetime64[us]"), offsets_s))

    @cached_property
    def _fields(self) -> tuple[tuple[np.ndarray, list[str]], ...]:
        """For the date and for the rest of the text: each row's code, and the distinct texts. Code -1 is no match."""
        fields = pc.extract_regex(pa.array(self.cells.astype("str")), TIMESTAMP_PATTERN)
        return tuple(_encode_texts(pd.Series(pc.struct_field(fields, name), dtype="str")) for name in ("date", "clock"))

    @cached_property
    def _dates(self) -> dict[str, np.ndarray]:
        """The distinct dates under each order, followed by NaT for code -1."""
        texts = self._fields[0][1]
        return {
            order: np.array([*(parse_date(text, order) for text in texts), None], "datetime64[us]")
            for order in DATE_ORDERS
        }

    @cached_property
    def _clocks(self) -> list[Clock | None]:
        return [*map(parse_clock, self._fields[1][1]), None]

    def _parse_text(self, order: str) -> Timestamps:
        (date_codes, _), (clock_codes, _) = self._fields
        local = self._dates[order][date_codes] + _to_timedeltas(self._clocks)[clock_codes]
        offsets = [NO_OFFSET if clock is None or clock.offset_s is None else clock.offset_s for clock in self._clocks]
        offsets_s = np.array(offsets, np.int32)[clock_codes]
        zone_names = {clock.zone_name for clock in self._clocks if clock and clock.zone_name}
        timezone = self.timezone
        if zone_names and not timezone:
            if len(zone_names) == 1 and zone_names <= available_timezones():
                (timezone,) = zone_names
            elif all(clock is None or clock.zone_name or clock.offset_s is not None for clock in self._clocks):
                problem = (
                    f"has the unknown or ambiguous zone {min(zone_names)}; set dataset.timezone, such as Asia/Tokyo"
                )
                raise TimeError(problem, self)
        has_offset = offsets_s != NO_OFFSET
        if timezone:
            offsets_s = np.where(has_offset, offsets_s, _find_offsets(local, timezone, self.previous_utc))
        elif not has_offset.any():
            return Timestamps(local)
        else:
            local, offsets_s = np.where(has_offset, local, NOT_A_TIME), offsets_s * has_offset
        return self._convert_to_zone(Timestamps(local - offsets_s.astype("timedelta64[s]"), offsets_s))

    def _parse_clocks(self) -> Timestamps:
        """Count days from 1970-01-01, adding one whenever the clock passes midnight."""
        codes, texts = _encode_texts(self.cells.astype("str"))
        times = np.datetime64(0, "us") + _to_timedeltas([*map(parse_elapsed, texts), None])[codes]
        is_valid = ~np.isnat(times)
        clocks = times[is_valid].view(np.int64)
        previous = clocks[:1] if self.previous_utc is None else self.previous_utc.astype(np.int64)
        days_back = (DAY_US // 2 - 1 - np.diff(clocks, prepend=previous)) // DAY_US
        times[is_valid] += np.cumsum(days_back.clip(0)).astype("timedelta64[D]")
        return Timestamps(times)

    def _convert_datetimes(self, cells: pd.Series) -> Timestamps:
        if getattr(cells.dtype, "tz", None) is None and not isinstance(cells.dtype, pd.ArrowDtype):
            return self._attach_zone(cells.to_numpy("datetime64[us]"))
        index = pd.DatetimeIndex(cells)
        return self._convert_to_zone(_split_zone(index)) if index.tz else self._convert_datetimes(index.to_series())

    def _attach_zone(self, local: np.ndarray) -> Timestamps:
        if not self.timezone:
            return Timestamps(local)
        offsets_s = _find_offsets(local, self.timezone, self.previous_utc)
        return Timestamps(local - offsets_s.astype("timedelta64[s]"), offsets_s)

    def _convert_to_zone(self, times: Timestamps) -> Timestamps:
        return _split_zone(pd.DatetimeIndex(times.utc, tz="UTC").tz_convert(self.timezone)) if self.timezone else times


def choose_time_format(
    columns: Sequence[TimeColumn], dayfirst: bool | None = None, saved_format: str | None = None
) -> str:
    """Return the one format for `columns`, which are all of the same kind.

    The format that parses the most cells wins, then the one with the fewest uneven steps, then `saved_format`.

    Raises:
        TimeError: Two formats fit equally well and give different times.
    """
    formats = max((column.list_formats(saved_format) for column in columns), key=len)
    if dayfirst is not None:
        formats = [name for name in formats if _is_day_first(name) == dayfirst] or formats
    if len(formats) == 1:
        return formats[0]
    times = {name: np.concatenate([column.parse_times(name).utc for column in columns]) for name in formats}
    invalid_counts = {name: np.isnat(times[name]).sum() for name in formats}
    formats = [name for name in formats if invalid_counts[name] == min(invalid_counts.values())]
    if len(formats) > 1:
        formats = _select_most_even({name: times[name] for name in formats})
    if saved_format in formats:
        return saved_format
    example = str(columns[0].cells.dropna().iloc[0])
    if re.match(r"\s*\d+\.\d+\.", example):  # dates with dots are day-first in every common locale
        return formats[0]
    if not re.match(r"\s*(\d+-\d+-|\d+\s*$)", example):  # a two-digit year rarely leads, but with dashes or digits
        formats = [name for name in formats if name != "ymd"] or formats
    if dayfirst is not None or all(np.array_equal(times[name], times[formats[0]], True) for name in formats):
        return formats[0]
    if any(name.replace("%", "").lower().startswith("y") for name in formats):
        raise TimeError("could have its day or its year first; set dataset.time_format to dmy, mdy or ymd", columns[0])
    raise TimeError("could have its day or its month first; set dataset.dayfirst to true or false", columns[0])


def _is_day_first(time_format: str) -> bool:
    return time_format.lstrip("%").startswith("d")


def _select_most_even(times: dict[str, np.ndarray]) -> list[str]:
    """Return the formats with the fewest pauses. Of those, one that puts several days of rows close together wins."""
    pause_counts, spans, is_daily = {}, {}, False
    for name, values in times.items():
        distinct = np.unique(values[~np.isnat(values)])
        steps = np.diff(distinct.view(np.int64)) if len(distinct) > 1 else np.zeros(1)
        pause_counts[name], spans[name] = np.count_nonzero(steps > 1.5 * np.median(steps)), steps.sum()
        is_daily |= bool(np.median(steps) >= DAY_US or len(np.unique(distinct.astype("datetime64[D]"))) < 3)
    formats = [name for name in times if pause_counts[name] == min(pause_counts.values())]
    shortest_span = min(spans[name] for name in formats)
    return [name for name in formats if is_daily or spans[name] <= 5 * shortest_span]


def _find_offsets(local: np.ndarray, timezone: str, previous_utc: np.datetime64 | None) -> np.ndarray:
    """Return the UTC offsets in seconds of wall-clock times. An hour that repeats is told apart by the row order."""
    is_valid = ~np.isnat(local)
    if (local[1:] < local[:-1]).sum() > max(1, int((local[1:] > local[:-1]).sum())):
        return _find_offsets(local[::-1], timezone, None)[::-1]
    index = pd.DatetimeIndex(local[is_valid])
    first, second = (
        _split_zone(index.tz_localize(timezone, np.full(len(index), is_summer), "shift_forward"))
        for is_summer in (True, False)
    )
    utc, later = np.minimum(first.utc, second.utc), np.maximum(first.utc, second.utc)
    has_unique_times = bool(np.count_nonzero(index[1:] == index[:-1]) <= len(index) // 1000 + 1 < len(index) - 1)
    for row in np.flatnonzero(utc != later):
        previous = utc[row - 1] if row else previous_utc
        if (
            previous is not None
            and previous <= later[row]
            and utc[row] < previous + int(has_unique_times) * np.timedelta64(1, "us")
        ):
            utc[row] = later[row]
    offsets_s = np.zeros(len(local), np.int32)
    offsets_s[is_valid] = np.where(utc == first.utc, first.offsets_s, second.offsets_s)  # type: ignore[arg-type]
    return offsets_s


def _split_zone(index: pd.DatetimeIndex) -> Timestamps:
    utc, local = (times.to_numpy("datetime64[us]") for times in (index.tz_convert(None), index.tz_localize(None)))
    return Timestamps(utc, ((local.view(np.int64) - utc.view(np.int64)) // 10**6).astype(np.int32))


def _encode_texts(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, texts = pd.factorize(cells)
    return codes.astype(np.int32), texts.tolist()


def _to_text(cells: pd.Series) -> pd.Series:
    text = cells.astype("str").str.strip()
    return text.str.removesuffix(".0") if cells.dtype.kind == "f" else text


def _to_timedeltas(clocks: list[Clock | None]) -> np.ndarray:
    return np.array([clock and clock.microseconds for clock in clocks], "timedelta64[us]")


def _to_datetimes(microseconds: np.ndarray) -> np.ndarray:
    is_valid = np.abs(microseconds) < 5e16  # about the years 400 to 3500
    return np.where(is_valid, np.where(is_valid, microseconds, 0).round().astype("datetime64[us]"), NOT_A_TIME)
