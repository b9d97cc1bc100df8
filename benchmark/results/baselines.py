"""The published cells that ship with the package, against which a new model is ranked without refitting them."""

import glob
import json
import lzma
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from benchmark.results.cells import FORMAT, Cell, migrate_record
from benchmark.results.entities import restrict_cell
from benchmark.results.identity import (
    complete_variant,
    get_cell_versions,
    has_current_versions,
    has_versions,
    is_outdated_protocol,
)
from benchmark.storage.catalog import PACKAGE_DIRECTORY
from benchmark.storage.files import write_atomically
from benchmark.storage.fingerprint import compute_digest

PUBLISHED = (
    PACKAGE_DIRECTORY / "published"
    if (PACKAGE_DIRECTORY / "published").is_dir()
    else PACKAGE_DIRECTORY.parent / "results" / "cells"
)


def write_archive(cells: Iterable[Cell], path: Path) -> None:
    """Write `cells` as compressed JSON lines, without events and without `fit_s`, which depends on the machine."""
    records = (
        {"format": FORMAT, **vars(cell), "events": []}
        | {"metrics": {name: value for name, value in cell.metrics.items() if name != "fit_s"}}
        for cell in cells
    )
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(lzma.compress("\n".join(map(json.dumps, records)).encode()))


def load_published_cells(pattern: str = "*", source: str = "published") -> list[Cell]:
    """Return the cells of the archives whose name, `<protocol>-<dataset>`, matches the glob `pattern`.

    With `source="own"`, tables treat them as the study's own results and do not mark them.
    """
    records = (
        migrate_record(from_json(line))
        for path in sorted(PUBLISHED.glob(f"{pattern}.jsonl.xz"))
        for line in lzma.decompress(path.read_bytes()).splitlines()
    )
    return [
        Cell(**{key: record[key] for key in record.keys() - {"format", "source"}}, source=source) for record in records
    ]


def add_baselines(cells: Sequence[Cell]) -> list[Cell]:
    """Return `cells` and the comparable published cells, all restricted to the entities that both contain."""
    groups: dict[str, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(compute_digest(_get_conditions(cell), cell.data["fingerprint"]), []).append(cell)
    return [cell for group in groups.values() for cell in _join_baselines(group)]


def _get_conditions(cell: Cell) -> dict[str, Any]:
    """Return the protocol and dataset settings that a published cell must share with `cell`."""
    groups = "protocol", "dataset"
    settings = {f"{group}.{key}": value for group in groups for key, value in complete_variant(cell, group).items()}
    return {group: cell.names[group] for group in groups} | settings | {"outdated": is_outdated_protocol(cell)}


def _select_baselines(cells: list[Cell]) -> tuple[list[Cell], str]:
    """Return the published cells that are comparable with `cells`, and the reason to give if there are none."""
    first, conditions = cells[0], _get_conditions(cells[0])
    published = load_published_cells(glob.escape(f"{first.names['protocol']}-{first.names['dataset']}"))
    if not published:
        return [], f"none is published for the {first.names['protocol']} protocol"
    if conditions["outdated"]:
        return [], f"these cells are from benchmark {first.unversioned_release}; run their sweep again"
    mismatches = [
        {key: value for key, value in _get_conditions(cell).items() if conditions.get(key) != value}
        for cell in published
    ]
    if smallest_mismatch := min(mismatches, key=len):
        return [], f"they were run with {', '.join(f'{key}={value}' for key, value in smallest_mismatch.items())}"
    versions = {name: version for cell in cells for name, version in get_cell_versions(cell).items()}
    published = [
        cell
        for cell, mismatch in zip(published, mismatches)
        if not mismatch and has_versions(cell, versions) and has_current_versions(cell)
    ]
    if not published:
        return [], "they were computed by another version of the package's code"
    detectors = set(map(_get_detector_names, cells))
    _, scorings, thresholds = map(set, zip(*detectors))
    baselines = [
        cell
        for cell in published
        if cell.names["threshold"] in thresholds
        and (cell.names["scoring"] in {*scorings, "own"} or "own" in scorings)
        and _get_detector_names(cell) not in detectors
    ]
    return baselines, "no other model is published with the current versions of these scoring functions and thresholds"


def _get_detector_names(cell: Cell) -> tuple[str, str, str]:
    return cell.names["model"], cell.names["scoring"], cell.names["threshold"]


def _join_baselines(cells: list[Cell]) -> list[Cell]:
    """Join `cells`, which share their conditions and data, with their baselines. Entities match by fingerprint."""
    baselines, reason = _select_baselines(cells)
    shared = set(cells[0].data["entity_fingerprints"]).intersection(
        baselines[0].data["entity_fingerprints"] if baselines else ()
    )
    if not shared:
        reason = "they were run on other data" if baselines else reason
        note = f"No published baselines for {cells[0].names['dataset']}: {reason}."
        return [replace(cell, notes=[*cell.notes, note]) for cell in cells]
    joined = [restrict_cell(cell, _list_entity_names(cell, shared)) for cell in cells + baselines]
    chance = next((cell.chance for cell in joined if cell.chance), {})
    return [replace(cell, data=joined[0].data, chance=chance) for cell in joined]


def _list_entity_names(cell: Cell, fingerprints: set[str]) -> set[str]:
    pairs = zip(cell.data["entities"], cell.data["entity_fingerprints"])
    return {name for name, fingerprint in pairs if fingerprint in fingerprints}
