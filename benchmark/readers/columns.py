"""Decide which columns hold the time, the labels, the sensors, and the names of tags and machines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmark.core.exceptions import InputError
from benchmark.core.labels import LABEL_NAME, LABEL_WORDS, STATE_WORDS, find_label_columns, normalize_label
from benchmark.core.names import ENTITY_NAME, TAG_NAME, is_name_match, match_columns, normalize_name
from benchmark.core.time_columns import find_time_columns
from benchmark.readers.cells import Table
from benchmark.readers.headers import HeaderFinder, Records, find_header, is_time, is_unnamed, make_header_finder
from benchmark.readers.schema import ReadOptions, TableSchema
from benchmark.readers.sources import get_natural_sort_key, to_list

NON_SENSOR_NAME = re.compile(r"changepoint|index|row|unnamed: \d+")
COUNTER_NAME = re.compile(r"column 1|id|no\.?|nr\.?|#|record|(row|sample|record|scan|seq)[ _]?(id|no\.?|number|#)?")
COMMENT_NAME = re.compile(r"(comment|remark|note|annotation)s?|description|bemerkung(en)?|kommentar")
VALUE_NAME = re.compile(r"((tag|sensor|measured|numeric|float|double|raw) )?(value|val|reading|wert|messwert)")
QUALITY_NAME = re.compile(r"(tag |data |opc )?(quality|qualität)( code)?|status ?code")
ID_NAME = re.compile(r"id|unit")
MIN_NUMBER_SHARE = 0.1  # of a text column's filled cells, for it to be a sensor


@dataclass(frozen=True)
class ColumnRoles:
    """The columns of one table by role, named as that table names them.

    Attributes:
        time: The columns that together give the time.
        label: The label column.
        values: The columns to convert to numbers: the sensors, or the readings of all tags.
        keys: The columns that name, or may name, tags or machines.
        quality: The column that marks bad readings of tags.
        label_like: All columns that look like labels.
    """

    time: tuple[str, ...]
    label: str | None
    values: tuple[str, ...]
    keys: tuple[str, ...]
    quality: str | None = None
    label_like: tuple[str, ...] = ()

    def list_text_columns(self, sample: pd.DataFrame) -> list[str]:
        """Return the columns whose text must be kept as written, such as `007`."""
        is_numeric_time = len(self.time) == 1 and sample[self.time[0]].dtype.kind in "iuf"
        return [*(() if is_numeric_time else self.time), *(name for name in self.keys if name not in self.values)]


def detect_roles(sample: Table, options: ReadOptions, first: ColumnRoles | None = None) -> ColumnRoles:
    """Return the roles of a training or test table's columns.

    Args:
        sample: The table's first rows.
        options: The user's settings.
        first: The roles in the first file, whose sensors every other file must have.
    """
    frame = sample.frame
    named_keys = [*options.list_names("tag_column"), *options.list_names("entity_column")]
    named_keys = match_columns(named_keys, frame.columns, sample.path)
    frame = frame[[name for name in frame.columns if not options.is_listed("ignore", name)]]
    time = _resolve_time_columns(sample, frame, options, first.time if first else ())
    frame = frame.drop(columns=[*time, *named_keys], errors="ignore")
    if first:
        values = match_columns(first.values, sample.frame.columns, sample.path)
        label, label_like = choose_label_column(
            frame.drop(columns=values, errors="ignore"), options, sample.path, first
        )
        keys = _select_present(first.keys, sample.frame)
        return ColumnRoles(time, label, tuple(values), keys, _find_quality_column(frame), label_like)
    label, label_like = choose_label_column(frame, options, sample.path)
    names = [name for name in frame.columns if name != label and name not in label_like]
    values = sorted((name for name in names if _is_sensor(sample, name, options)), key=get_natural_sort_key)
    values = [name for name in values if options.is_listed("sensors", name) or not _is_counter(frame[name])] or values
    if not values:
        raise InputError(
            f"{sample.path} has no sensor column among {', '.join(map(repr, sample.frame.columns[:20]))}; "
            "a sensor's cells are numbers, separated by commas, semicolons, tabs or |"
        )
    keys = (*named_keys, *(name for name in names if _can_be_key(frame[name], name in values, options)))
    return ColumnRoles(time, label, tuple(values), keys, _find_quality_column(frame), label_like)


def match_roles(sample: Table, schema: TableSchema) -> ColumnRoles:
    """Return the roles of the columns of a table that is read with a saved `schema`."""
    frame, options = sample.frame, schema.options
    is_wide = not schema.tag_columns or len(_select_present(schema.channels, frame)) == len(schema.channels)
    key_names = [*(() if is_wide else schema.tag_columns), *to_list(schema.entity_column)]
    keys = match_columns(key_names, frame.columns, sample.path)
    if is_wide:
        values = match_columns(schema.channels, frame.columns, sample.path)
    else:
        numeric = [name for name in frame.columns if name not in keys and frame[name].dtype.kind in "iuf"]
        value_name = schema.value_column or choose_value_column(numeric) or "value"
        values = match_columns([value_name], frame.columns, sample.path)
    time = _resolve_time_columns(sample, frame.drop(columns=[*values, *keys]), options, schema.time_columns)
    return ColumnRoles(time, None, tuple(values), tuple(keys), _find_quality_column(frame))


def make_saved_header_finder(schema: TableSchema) -> HeaderFinder:
    """Return a finder of the record that names the channels or tag columns of `schema`, or else of any header."""
    finders = [make_header_finder(*names) for names in (schema.channels, schema.tag_columns) if names]

    def find_saved_header(records: Records) -> int | None:
        indices = (finder(records) for finder in (*finders, find_header))
        return next((index for index in indices if index is not None), None)

    return find_saved_header


def choose_value_column(names: Sequence[str]) -> str | None:
    """Return the column among the numeric columns `names` that holds the readings of tags, if one stands out."""
    names = [name for name in names if not is_name_match(QUALITY_NAME, name)]
    named = [name for name in names if is_name_match(VALUE_NAME, name)] or names
    return named[0] if len(named) == 1 else None


def choose_label_column(
    frame: pd.DataFrame, options: ReadOptions, source: object, first: ColumnRoles | None = None
) -> tuple[str | None, tuple[str, ...]]:
    """Return the label column of `frame`, if any, and all columns that look like labels."""
    label_like = [*_select_present(first.label_like if first else (), frame), *find_label_columns(frame)]
    label_like = [name for name in dict.fromkeys(label_like) if not options.is_listed("sensors", name)]
    if options.label is not None:
        return next(iter(_select_present(options.list_names("label"), frame)), None), tuple(label_like)
    certain = [name for name in label_like if LABEL_NAME.fullmatch(normalize_name(name))]
    if len(certain) > 1:
        raise InputError(f"{source} has several label columns ({', '.join(certain)}); set dataset.label")
    return (certain or label_like)[0] if len(certain or label_like) == 1 else None, tuple(label_like)


def convert_labels(table: Table, name: str, options: ReadOptions) -> np.ndarray:
    """Return the mask of the anomalous rows, from the label column `name`. An empty cell is normal."""
    cells = table.frame[name]
    codes, distinct = pd.factorize(cells)
    words = [normalize_label(value) for value in distinct]
    if options.anomalous is not None:
        anomalous = {normalize_label(value) for value in to_list(options.anomalous)}
        return np.array([*(word in anomalous for word in words), False])[codes]
    has_classes = not LABEL_NAME.fullmatch(normalize_name(name)) and "0" in words  # 0, or the number of a fault
    has_states = any(STATE_WORDS.get(word) == 0 for word in words) and not LABEL_NAME.fullmatch(normalize_name(name))
    marks = [LABEL_WORDS.get(word, 1 if has_states or (has_classes and word.isdecimal()) else -1) for word in words]
    labels = np.array([*marks, 0], np.int8)[codes]
    if (labels < 0).any():
        raise table.make_cell_error(
            cells[labels < 0],
            "is neither 0 nor 1; set dataset.anomalous to the values that mean an anomaly, "
            "or list the column in dataset.sensors or dataset.ignore",
        )
    return labels == 1


def _select_present(names: Sequence[str], frame: pd.DataFrame) -> tuple[str, ...]:
    columns = {normalize_name(column): column for column in frame.columns}
    return tuple(columns[key] for key in map(normalize_name, names) if key in columns)


def _resolve_time_columns(
    sample: Table, candidates: pd.DataFrame, options: ReadOptions, saved: Sequence[str]
) -> tuple[str, ...]:
    if options.time is not None:
        return tuple(match_columns(options.list_names("time"), sample.frame.columns, sample.path))
    present = _select_present(saved, candidates)
    if len(present) == len(saved) > 1:
        return present
    try:
        detected = tuple(find_time_columns(candidates, sample.path))
    except InputError:
        if not present:
            raise
        return present
    return detected if {*present} <= {*detected} else present


def _find_quality_column(frame: pd.DataFrame) -> str | None:
    return next((name for name in frame.columns if is_name_match(QUALITY_NAME, name)), None)


def _is_sensor(sample: Table, name: str, options: ReadOptions) -> bool:
    cells = sample.frame[name].dropna()
    if options.is_listed("sensors", name):
        return True
    if NON_SENSOR_NAME.fullmatch(normalize_name(name)) or is_name_match(COMMENT_NAME, name) or cells.dtype.kind in "Mm":
        return False
    if cells.dtype.kind in "biuf" or cells.empty:
        return len(cells) > 0 or not is_unnamed(name)
    numbers, is_unreadable = sample.convert_cells(cells, options.missing_words)
    words = cells[is_unreadable].astype("str")
    number_count = np.count_nonzero(~np.isnan(numbers))
    mistyped_count = words.str.fullmatch(r"[-+<>$€£]? ?[\d.,]*\d(\s*\D{1,8})?").sum()  # such as 14.5 bar
    has_status_words = words.nunique() <= 3 and number_count > 2
    return bool(has_status_words or number_count + mistyped_count >= MIN_NUMBER_SHARE * (number_count + len(words)))


def _is_counter(cells: pd.Series) -> bool:
    if not COUNTER_NAME.fullmatch(normalize_name(cells.name)):
        return False
    return bool(pd.to_numeric(cells, errors="coerce").diff().iloc[1:].eq(1).mean() > 0.9)


def _can_be_key(cells: pd.Series, is_numeric: bool, options: ReadOptions) -> bool:
    """Return whether a column can name tags or machines: it is filled, and is text or has the name of an identifier."""
    if (
        is_name_match(QUALITY_NAME, cells.name)
        or is_name_match(COMMENT_NAME, cells.name)
        or cells.count() < 0.9 * len(cells)
    ):
        return False
    if is_numeric or cells.dtype.kind != "O":
        is_identifier = any(is_name_match(pattern, cells.name) for pattern in (TAG_NAME, ENTITY_NAME, ID_NAME))
        is_whole = is_identifier and cells.dtype.kind in "iuf" and (cells.dropna() % 1 == 0).all()
        return bool(is_whole and is_numeric and not options.is_listed("sensors", cells.name))
    return not is_time(str(cells.dropna().iloc[0]))
