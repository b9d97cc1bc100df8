"""Read whole files into recordings, resolving a schema or using a saved one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmark.core.exceptions import InputError
from benchmark.core.time_columns import count_clock_digits
from benchmark.readers import delimited
from benchmark.readers.cells import Table, Tolerance, is_rare
from benchmark.readers.columns import (
    ColumnRoles,
    choose_label_column,
    convert_labels,
    detect_roles,
    make_saved_header_finder,
    match_roles,
)
from benchmark.readers.headers import MAX_COLUMNS, is_unnamed
from benchmark.readers.keys import (
    Keys,
    detect_keys,
    estimate_tag_grid,
    find_channel_indices,
    has_tags,
    list_tags,
    pivot_tags,
    round_to_grid,
    split_entities,
)
from benchmark.readers.problems import Problems
from benchmark.readers.recordings import Recording, join_files
from benchmark.readers.records import MALFORMED_LINES
from benchmark.readers.rows import (
    Rows,
    attach_times,
    collect_rows,
    concatenate_rows,
    convert_table,
    require_same_columns,
)
from benchmark.readers.schema import ReadOptions, TableSchema
from benchmark.readers.sources import Source, get_natural_sort_key, list_sources, require_memory
from benchmark.readers.tables import TableFile

type Recordings = dict[str | None, Recording]  # by machine; the one key is None without an entity column


@dataclass
class FileReader:
    """Reads one set of files. The first file decides the channels, and all files decide the time format.

    Attributes:
        schema: The saved schema, or the resolved one after `read_groups`.
        is_saved: Whether `schema` is a saved one. If not, only its options are set at first.
        problems: What was skipped.
    """

    schema: TableSchema
    is_saved: bool
    problems: Problems = field(default_factory=Problems)
    _column_notes: dict[str, str] = field(default_factory=dict)
    _first_roles: ColumnRoles | None = None
    _byte_count: int = 0
    _is_grid_resolved: bool = False

    @classmethod
    def from_options(cls, options: ReadOptions) -> "FileReader":
        """Return a reader that resolves a new schema."""
        return cls(TableSchema(channels=(), options=options.to_read_options()), is_saved=False)

    @property
    def notes(self) -> list[str]:
        """What became of each column that is not a sensor, and what was skipped."""
        notes = sorted(self._column_notes.items(), key=lambda item: not item[1].startswith("not used"))
        return [*(f"{name}: {note}" for name, note in notes), *self.problems.list_notes()]

    def read_groups(self, *groups: Sequence[Path]) -> list[Recordings]:
        """Return the recordings in each group of files, such as the training files and the test files."""
        sources = [[source for path in group for source in list_sources(path)] for group in groups]
        parts = [self._read_source(source) for group in sources for source in group]
        schema = self.schema
        parts, time_format = attach_times(parts, schema.options, schema.time_format, self._tolerance, self.problems)
        grouped_parts = [[parts.pop(0) for _ in group] for group in sources]
        for group in grouped_parts:
            require_same_columns(group)
        if not self.is_saved:
            self._update_schema(time_format=time_format)
            self._resolve_keys(grouped_parts)
        recordings = [self._build_recordings(group) for group in grouped_parts]
        if self.schema.tag_columns and not self.is_saved:
            self._extract_label_tags(recordings)
        return recordings

    @property
    def _tolerance(self) -> Tolerance:
        return "few" if self.is_saved else "words"

    def _update_schema(self, **changes: object) -> None:
        self.schema = self.schema.model_copy(update=changes)

    def _read_source(self, source: Source) -> Rows:
        options = self.schema.options
        file = TableFile(
            source,
            make_saved_header_finder(self.schema),
            options.encoding,
            options.decimal_mark,
            self.schema.decimal,
            self.schema.columns,
        )
        roles = self._assign_roles(file)
        digit_count = max(self.schema.clock_digit_count, count_clock_digits(file.sample.frame[list(roles.time)]))
        block_count = max(1, source.size / delimited.BLOCK_CHARS) if file.is_text else 1
        row_count = round(len(file.sample.frame) * block_count)  # an estimate, to refuse a file before reading it
        require_memory(self._byte_count + 8 * len(roles.values) * row_count, source.name)
        problems = Problems()

        def convert_block(table: Table) -> tuple[Rows, Problems]:
            return convert_table(table, roles, options, self._tolerance, digit_count), table.problems

        def iter_blocks() -> Iterator[Rows]:
            for block, block_problems in file.map_blocks(convert_block, roles.list_text_columns(file.sample.frame)):
                problems.merge_counts(block_problems)
                self._byte_count += block.values.nbytes
                require_memory(self._byte_count, source.name)
                yield block

        if (rows := collect_rows(iter_blocks(), row_count + row_count // 8)) is None:
            raise InputError(problems.examples.get(MALFORMED_LINES, f"{source.name} has no rows of data"))
        if (example := problems.examples.get(delimited.TRUNCATED_FILES)) and not self.is_saved:
            raise InputError(f"{example}, so the file may be cut short; export it again, or delete that line")
        if not is_rare(problems.counts[MALFORMED_LINES], len(rows.values)):
            example = problems.examples[MALFORMED_LINES]
            raise InputError(f"{problems.counts[MALFORMED_LINES]:,} lines cannot be read; the first: {example}")
        self.problems.merge_counts(problems)
        return rows

    def _assign_roles(self, file: TableFile) -> ColumnRoles:
        sample = file.sample
        if self.is_saved:
            return match_roles(sample, self.schema)
        roles = detect_roles(sample, self.schema.options, self._first_roles)
        if self._first_roles is None:
            self._first_roles = roles
            self._update_schema(
                channels=roles.values,
                columns=tuple(sample.frame.columns),
                separator=file.layout.separator if file.is_text else None,
                decimal=sample.decimal,
                time_columns=roles.time,
                clock_digit_count=count_clock_digits(sample.frame[list(roles.time)]),
            )
        unused = [name for name in sample.frame.columns if name not in (*roles.values, *roles.time)]
        self._record_column_notes(
            [name for name in unused if not is_unnamed(name) or sample.frame[name].count()], roles
        )
        self._column_notes |= dict.fromkeys(roles.time, "read as the time")
        return roles

    def _record_column_notes(self, unused: Sequence[str], roles: ColumnRoles) -> None:
        self._column_notes |= dict.fromkeys(unused, "not used as a sensor")
        if roles.label is None and self.schema.options.label is None:
            note = "not used, since it looks like a label; name it in dataset.label or dataset.sensors"
            self._column_notes |= dict.fromkeys(roles.label_like, note)
        self._column_notes |= {roles.label: "read as the label"} if roles.label else {}

    def _resolve_keys(self, groups: list[list[Rows]]) -> None:
        """Set the schema's key columns and channels, and drop the value columns that turn out to be no sensors."""
        columns, options = self.schema.channels, self.schema.options
        keys = detect_keys(groups[0], columns, options)
        for group in groups[1:]:
            if keys == Keys() and (other := detect_keys(group, columns, options)) != keys:
                name = other.entity_column or other.tag_columns[0]
                setting = "entity_column" if other.entity_column else "tag_column"
                raise InputError(f"{group[0].source} repeats its times for each {name!r}; set dataset.{setting}={name}")
        kept = [keys.value_column] if keys.value_column else [name for name in columns if name != keys.entity_column]
        if len(kept) < len(columns):
            indices = [columns.index(name) for name in kept]
            for group in groups:
                group[:] = [replace(part, values=part.values.take(indices, axis=1)) for part in group]
        self._column_notes |= {name: "not used as a sensor" for name in columns if name not in kept}
        self._column_notes |= dict.fromkeys(keys.tag_columns, "names the sensor of each row")
        self._column_notes |= {keys.entity_column: "names the machine of each row"} if keys.entity_column else {}
        if keys.tag_columns:
            kept = [tag for tag in list_tags(groups[0], keys.tag_columns) if not options.is_listed("ignore", tag)]
            if not 0 < len(kept) <= MAX_COLUMNS:
                raise InputError(f"{groups[0][0].source} has {len(kept):,} tags; it needs from 1 to {MAX_COLUMNS:,}")
        self._update_schema(channels=tuple(kept), **vars(keys))

    def _build_recordings(self, parts: list[Rows]) -> Recordings:
        parts_by_entity = defaultdict(list)
        while parts:
            for entity, rows in split_entities(parts.pop(0), self.schema.entity_column, self.problems):
                parts_by_entity[entity].append(rows)
        if not parts_by_entity:
            raise InputError(f"the column {self.schema.entity_column!r}, which names the machine, is empty")
        del rows
        recordings = {}
        for entity in sorted(parts_by_entity, key=lambda name: get_natural_sort_key(name or "")):
            entity_parts = parts_by_entity.pop(entity)
            if has_tags(entity_parts[0], self.schema):
                entity_parts = [self._pivot_rows(concatenate_rows(entity_parts))]
            recordings[entity] = join_files(entity_parts, self.problems)
        return recordings

    def _pivot_rows(self, rows: Rows) -> Rows:
        schema = self.schema
        indices = find_channel_indices(rows, schema.tag_columns, schema.channels)
        if rows.times is None or indices.max() < 0:
            raise InputError(f"{rows.source} needs a time column and the tags {', '.join(schema.channels[:20])}")
        if not self.is_saved and not self._is_grid_resolved:
            self._is_grid_resolved = True
            self._update_schema(tag_grid_us=(grid := estimate_tag_grid(rows.times, indices)))
            if grid:
                note = f"the tags have their own times, which are rounded to every {grid[0] / 1e6:g} s"
                self._column_notes[schema.time_columns[0]] = f"read as the time; {note}"
        order = np.flatnonzero(indices >= 0)
        order = order[np.argsort(rows.times.utc[order], kind="stable")]
        rows = replace(rows, times=round_to_grid(rows.times, self.schema.tag_grid_us)).select_rows(order)
        return pivot_tags(rows, indices[order], len(schema.channels), self.problems)

    def _extract_label_tags(self, groups: list[Recordings]) -> None:
        """Remove the channels of pivoted recordings that look like labels, and use one of them as the labels."""
        channels, options = self.schema.channels, self.schema.options
        first = next(iter(groups[0].values()))
        frame = pd.DataFrame(first.series.values, columns=channels, copy=False)
        label, label_like = choose_label_column(frame, options, "the table of tags")
        kept = [index for index, name in enumerate(channels) if name != label and name not in label_like]
        if len(kept) in (0, len(channels)):
            return
        self._record_column_notes(label_like, ColumnRoles((), label, (), (), label_like=label_like))
        self._update_schema(channels=tuple(channels[index] for index in kept))
        for recordings in groups:
            for entity, recording in recordings.items():
                values, labels = recording.series.values, recording.labels
                if label and labels is None:
                    table = Table("the table of tags", pd.DataFrame({label: values[:, channels.index(label)]}))
                    labels = convert_labels(table, label, options)
                recordings[entity] = Recording(
                    recording.series.with_values(values.take(kept, 1)), recording.times, labels
                )
