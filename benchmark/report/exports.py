"""Tables as CSV and Markdown. A user's names stay text in both."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

from benchmark.core.text import escape_spreadsheet_text
from benchmark.metrics.registry import METRICS
from benchmark.ranking.entries import Entry, Estimate, build_entries
from benchmark.ranking.tables import Table
from benchmark.results.cells import GROUPS


def make_slug(title: str) -> str:
    """Return `title` as a file name or an anchor."""
    return re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")[:120]


def find_numeric_columns(table: Table) -> list[bool]:
    """Return, for each column, whether it contains a number."""
    return [any(isinstance(row[index], Estimate) for row in table.rows) for index in range(len(table.header))]


def split_columns(table: Table) -> list[tuple[str, list[Any]]]:
    """Return named columns of plain values. Deviations and interval limits get their own columns, None where absent."""
    columns: list[tuple[str, list[Any]]] = []
    for index, name in enumerate(table.header):
        values = [row[index] for row in table.rows]
        columns.append((name, [value.mean if isinstance(value, Estimate) else value or None for value in values]))
        uncertainties = [
            (value.deviation, *(value.interval or (None, None))) if isinstance(value, Estimate) else (None,) * 3
            for value in values
        ]
        for suffix, column in zip(("sd", "low", "high"), zip(*uncertainties)):
            if any(value is not None for value in column):
                columns.append((f"{name} {suffix}", list(column)))
    return columns


def format_csv(table: Table) -> str:
    """Return the table with unrounded numbers. The title and the notes follow an empty row."""
    rows = zip(*([name, *values] for name, values in split_columns(table)))
    return _format_csv_rows([*rows, (), *((note,) for note in (table.title, *table.notes))])


def format_cells_csv(entries: Sequence[Entry]) -> str:
    """Return one row per cell, with every metric. Options have their config names, since programs read this file."""
    entries = build_entries([cell for entry in entries for cell in entry.cells])
    metrics = list(dict.fromkeys([*METRICS, *(name for entry in entries for name in entry.first.metrics)]))
    properties = "seed", "status", "uses_test_labels", "lookahead_steps", "entities", "max_epochs", "device", "cell"
    rows = [
        [
            *(getattr(entry, group) for group in GROUPS),
            *(cell.seed, cell.status, cell.uses_labels, cell.lookahead, len(cell.data["entities"])),
            *(cell.settings["model"].get("max_epochs"), cell.environment.get("device"), cell.id),
            *map(cell.metrics.get, metrics),
            *(cell.environment.get("benchmark"), cell.source),
        ]
        for entry in entries
        for cell in entry.cells
    ]
    return _format_csv_rows([[*GROUPS, *properties, *metrics, "benchmark_version", "source"], *rows])


def format_markdown(table: Table) -> str:
    """Return the title, the table with its best values in bold, and the notes."""
    alignments = ["--:" if is_numeric else ":--" for is_numeric in find_numeric_columns(table)]
    header = list(map(_format_markdown_value, table.header))
    rows = [list(map(_format_markdown_value, row)) for row in table.rows]
    body = "\n".join(f"| {' | '.join(row)} |" for row in (header, alignments, *rows))
    title, *notes = map(_format_markdown_value, (table.title, *table.notes))
    return "\n\n".join([f"**{title}**", body, *notes]) + "\n"


def _format_markdown_value(value: str | Estimate) -> str:
    if isinstance(value, Estimate):
        return f"**{value}**" if value.best else str(value)
    escaped = value.replace("&", "&amp;").replace("<", "&lt;").replace("\n", " ")
    return re.sub(r"[\\`*|\[\]$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", escaped)


def _format_csv_rows(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [escape_spreadsheet_text(value) if isinstance(value, str) else value for value in row] for row in rows
    )
    return text.getvalue()
