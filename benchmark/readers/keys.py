"""Key columns, which name the tag or the machine of each row, and the pivot from tags to channels."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmark.core.exceptions import InputError
from benchmark.core.names import ENTITY_NAME, TAG_NAME, is_name_match, match_columns, normalize_name, split_words
from benchmark.core.timestamps import Timestamps
from benchmark.readers.columns import choose_value_column
from benchmark.readers.problems import Problems
from benchmark.readers.rows import Rows
from benchmark.readers.schema import ReadOptions, TableSchema
from benchmark.readers.sources import get_natural_sort_key, require_memory

UNNAMED_ROWS, REPEATED_READINGS = "rows without a machine name", "further readings of a tag at one time"
MIN_KEY_GAIN, MIN_NAMED_KEY_GAIN = 1.5, 1.05  # factor by which a key raises the number of distinct rows


@dataclass(frozen=True)
class Keys:
    """The key columns of a table. Without `tag_columns` it has one column for each sensor."""

    tag_columns: tuple[str, ...] = ()
    value_column: str | None = None
    entity_column: str | None = None


def detect_keys(parts: Sequence[Rows], value_columns: Sequence[str], options: ReadOptions) -> Keys:
    """Return the columns that the settings name as keys, and those that tell apart rows of the same time."""
    cells = pd.concat([part.keys for part in parts], ignore_index=True)
    tags = [name for name in cells.columns if options.is_listed("tag_column", name)]
    entities = [name for name in cells.columns if options.is_listed("entity_column", name)]
    candidates = [name for name in cells.columns if name not in (*tags, *entities)]
    if parts[0].times is None:
        candidates = [name for name in candidates if is_name_match(ENTITY_NAME, name) and name not in value_columns]
    detected = []
    if candidates:
        times = [part.times.microseconds for part in parts if part.times]
        microseconds = np.concatenate(times) if times else np.arange(len(cells))
        detected = _find_separating_columns(cells, microseconds, [*tags, *entities], candidates, value_columns)
    value_column = choose_value_column([name for name in value_columns if name not in (*detected, *tags, *entities)])
    for name in detected:
        can_be_tag = options.tag_column is None and (value_column is not None or "tag" in split_words(name))
        can_be_entity = options.entity_column is None and not entities
        if can_be_entity and (is_name_match(ENTITY_NAME, name) or not can_be_tag):
            entities.append(name)
        elif can_be_tag:
            tags.append(name)
        elif options.entity_column is not False:
            raise InputError(
                f"{parts[0].source} repeats its times for each value of {name!r}; one column must "
                "name the machine, so join the columns that do, or list this one in dataset.ignore"
            )
    if tags and (value_column is None or parts[0].times is None):
        raise InputError(
            f"{parts[0].source} has tags in {tags[0]!r}, so it needs a time column and one column of readings; "
            f"it has the numeric columns {', '.join(value_columns)}. List the others in dataset.ignore"
        )
    tag_columns = tuple(name for name in cells.columns if name in tags)
    return Keys(tag_columns, value_column if tags else None, entities[0] if entities else None)


def split_entities(rows: Rows, entity_column: str | None, problems: Problems) -> Iterator[tuple[str | None, Rows]]:
    """Yield each machine's name and rows, in the natural order of the names."""
    if entity_column is None:
        yield None, rows
        return
    names = _get_key_cells(rows, entity_column)
    if names.hasnans:
        problems.add_problem(UNNAMED_ROWS, f"{rows.source}, row {names.index[names.isna()][0]}", names.isna().sum())
    groups = names.groupby(names.to_numpy(), sort=False).indices
    for name in sorted(groups, key=get_natural_sort_key):
        yield name, rows.select_rows(groups[name])


def has_tags(rows: Rows, schema: TableSchema) -> bool:
    """Return whether `rows` hold one reading each. Later data can be wide although the training data was not."""
    key_names = {*map(normalize_name, rows.keys.columns)}
    return any(normalize_name(name) in key_names for name in schema.tag_columns)


def _encode_tags(rows: Rows, tag_columns: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Return each row's index into the distinct tags, or -1, and those tags. Several columns are joined with dots."""
    first, *others = (_get_key_cells(rows, name) for name in tag_columns)
    for cells in others:
        first = first + "." + cells
    codes, tags = pd.factorize(first)
    return codes, [" ".join(tag.split()) for tag in tags]


def list_tags(parts: Sequence[Rows], tag_columns: Sequence[str]) -> list[str]:
    """Return the tags in natural order. Spellings that differ in letter case are one tag, unless each has many rows."""
    counts: Counter[str] = Counter()
    for part in parts:
        codes, tags = _encode_tags(part, tag_columns)
        for tag, count in zip(tags, np.bincount(codes + 1)[1:].tolist()):
            counts[tag] += count
    spellings = defaultdict(list)
    for tag, _ in counts.most_common():
        spellings[normalize_name(tag)].append(tag)
    max_count = 1.1 * max(counts.values(), default=0)
    groups = (group if sum(counts[tag] for tag in group) > max_count else group[:1] for group in spellings.values())
    return sorted((tag for group in groups for tag in group), key=get_natural_sort_key)


def find_channel_indices(rows: Rows, tag_columns: Sequence[str], channels: Sequence[str]) -> np.ndarray:
    """Return each row's index into `channels`, or -1 for another tag."""
    codes, tags = _encode_tags(rows, tag_columns)
    indices = {normalize_name(name): index for index, name in enumerate(channels)}
    indices |= {name: index for index, name in enumerate(channels)}
    return np.array([*(indices.get(tag, indices.get(normalize_name(tag), -1)) for tag in tags), -1])[codes]


def estimate_tag_grid(times: Timestamps, channel_indices: np.ndarray) -> tuple[int, int] | None:
    """Return a grid's interval and phase in microseconds if each tag has its own times, and otherwise None."""
    frame = pd.DataFrame({"time": times.microseconds, "tag": channel_indices}).drop_duplicates().sort_values("time")
    if frame["time"].nunique() <= 1.5 * frame["tag"].value_counts().max():
        return None
    median_step = frame.groupby("tag")["time"].diff().groupby(frame["tag"]).median().median()
    if np.isnan(median_step):
        return None
    unit = 3_600_000_000 if median_step > 7e9 else 60_000_000 if median_step > 1.1e8 else 1
    interval = max(1, round(float(f"{median_step / unit:.2g}") * unit))
    angle = np.angle(np.exp(2j * np.pi * (frame["time"].to_numpy() % interval) / interval).mean())
    resolution = 10**6 if interval > 5 * 10**6 else 10**3 if interval > 5000 else 1
    return interval, round(angle / (2 * np.pi) * interval / resolution) * resolution


def round_to_grid(times: Timestamps, grid_us: tuple[int, int] | None) -> Timestamps:
    """Return `times` at the nearest points of the grid that `estimate_tag_grid` returned."""
    if grid_us is None:
        return times
    interval, phase = grid_us
    rounded = (times.microseconds - phase + interval // 2) // interval * interval + phase
    return Timestamps(rounded.astype("datetime64[us]"), times.offsets_s)


def pivot_tags(rows: Rows, channel_indices: np.ndarray, channel_count: int, problems: Problems) -> Rows:
    """Return one row for each run of equal times in `rows`, with each tag's first reading in that run.

    Args:
        rows: One reading each, in `values[:, 0]`.
        channel_indices: The channel of each reading.
        channel_count: The number of columns of the result.
        problems: Receives the further readings.
    """
    assert rows.times is not None
    is_start = np.diff(rows.times.microseconds, prepend=rows.times.microseconds[:1] - 1) != 0
    starts = np.flatnonzero(is_start)
    require_memory(8 * len(starts) * channel_count, rows.source)
    positions, first_rows = np.unique((np.cumsum(is_start) - 1) * channel_count + channel_indices, return_index=True)
    if len(positions) < len(is_start):
        row_number = np.delete(rows.keys.index, first_rows)[0]
        problems.add_problem(REPEATED_READINGS, f"{rows.source}, row {row_number}", len(is_start) - len(positions))
    values = np.full((len(starts), channel_count), np.nan)
    values.flat[positions] = rows.values[first_rows, 0]
    labels = None if rows.labels is None else np.logical_or.reduceat(rows.labels, starts)
    return Rows(rows.source, values, rows.keys.iloc[starts, :0], labels, None, rows.times[starts])


def _get_key_cells(rows: Rows, name: str) -> pd.Series:
    return rows.keys[match_columns([name], rows.keys.columns, rows.source)[0]]


def _find_separating_columns(
    cells: pd.DataFrame,
    microseconds: np.ndarray,
    known: list[str],
    candidates: list[str],
    value_columns: Sequence[str],
) -> list[str]:
    """Return the candidates that divide the rows into series that overlap in time."""

    def is_named(name: str) -> bool:
        return is_name_match(TAG_NAME, name) or is_name_match(ENTITY_NAME, name)

    if (microseconds[1:] > microseconds[:-1]).all() and len(value_columns) > 1:
        candidates = [name for name in candidates if is_named(name)]
    groups = cells.groupby(known, dropna=False).ngroup().to_numpy() if known else np.zeros(len(cells), int)
    detected: list[str] = []
    for name in sorted(candidates, key=lambda name: not is_named(name)):
        codes, distinct = pd.factorize(cells[name])
        if not 1 < len(distinct) <= len(codes) / 2:
            continue
        order = np.lexsort((codes, microseconds, groups))
        is_same_group, is_change = np.diff(groups[order]) == 0, np.diff(codes[order]) != 0
        is_repeat = is_same_group & (np.diff(microseconds[order]) == 0)
        distinct_count, gained_count = len(codes) - is_repeat.sum(), (is_repeat & is_change).sum()
        is_unique = gained_count == is_repeat.sum()
        gain = 1 + gained_count / distinct_count
        separates = gain >= (MIN_NAMED_KEY_GAIN if is_named(name) or is_unique else MIN_KEY_GAIN)
        alternates = (is_change & is_same_group).mean() > 0.4 and name not in value_columns
        if separates or (alternates and (is_named(name) or (len(value_columns) == 1 and not detected and not known))):
            detected.append(name)
            groups = pd.factorize(groups * (len(distinct) + 1) + codes + 1)[0]
    return detected
