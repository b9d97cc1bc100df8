"""The identity of a cell's settings, and the detection of superseded and duplicate cells."""

from collections.abc import Iterable
from typing import Any

from benchmark.results.cells import GROUPS, Cell, Settings
from benchmark.storage.fingerprint import compute_digest
from benchmark.storage.versions import complete_settings, get_component_name, load_manifest, reduce_settings

FIRST_VERSION = "1"  # under the paper protocol, it equals the releases that recorded no versions


def get_protocol_component(name: str, settings: Settings) -> str:
    """Return the shipped protocol whose defaults apply. A user's protocol is matched by `score_warmup`."""
    if f"protocol/{name}" in load_manifest()["components"]:
        return f"protocol/{name}"
    return "protocol/paper" if settings.get("score_warmup") else "protocol/default"


def complete_protocol(name: str, settings: Settings) -> Settings:
    """Add the settings that were introduced after a protocol's file or a stored cell was written."""
    completed = complete_settings(settings, get_protocol_component(name, settings))
    return {key: value for key, value in completed.items() if key != "_target_"}


def complete_variant(cell: Cell, group: str) -> Settings:
    """Return a group's settings as written, in a form that is equal across releases."""
    variant = cell.variants[group]
    return complete_protocol(cell.names[group], variant) if group == "protocol" else complete_settings(variant)


def hash_settings(names: dict[str, str], settings: dict[str, Settings], data_fingerprint: str) -> str:
    """Return a hash that is independent of import paths and of settings at their first default."""
    protocol = get_protocol_component(names["protocol"], settings["protocol"])
    reduced = {
        group: reduce_settings(values, protocol if group == "protocol" else "") for group, values in settings.items()
    }
    return compute_digest(names, reduced, data_fingerprint)


def is_outdated_protocol(cell: Cell) -> bool:
    """Return whether the cell is from 0.2.0 or earlier, whose default protocol evaluated other rows."""
    return bool(cell.unversioned_release) and not cell.settings["protocol"].get("score_warmup")


def get_protocol_label(cell: Cell, label: str = "") -> str:
    """Return `label`, by default the protocol's name, followed by the release if the protocol is outdated."""
    label = label or cell.names["protocol"]
    return f"{label} (benchmark {cell.unversioned_release})" if is_outdated_protocol(cell) else label


def get_cell_versions(cell: Cell) -> dict[str, str]:
    """Return the versions that a cell recorded, or those that its release implies: none for an outdated protocol."""
    if not cell.unversioned_release or is_outdated_protocol(cell):
        return cell.versions
    targets = (cell.settings[group].get("_target_", "") for group in ("model", "scoring", "threshold"))
    names = "fitting", "evaluation", *map(get_component_name, targets)
    return {
        name: FIRST_VERSION if name in load_manifest()["components"] else cell.unversioned_release for name in names
    }


def has_versions(cell: Cell, versions: dict[str, str]) -> bool:
    """Return whether `cell` has these versions of all the components that both name."""
    return all(versions.get(name, version) == version for name, version in get_cell_versions(cell).items())


def has_current_versions(cell: Cell) -> bool:
    """Return whether each shipped component of `cell` has the version that this package declares."""
    components = load_manifest()["components"]
    return has_versions(cell, {name: str(components[name]["version"]) for name in cell.versions if name in components})


def drop_superseded(cells: Iterable[Cell]) -> list[Cell]:
    """Keep the cells whose every component has the version that last ran, so that no table mixes versions."""
    cells = list(cells)
    latest_versions: dict[str, str] = {}
    latest_cells: dict[Any, Cell] = {}
    for cell in sorted(cells, key=lambda cell: cell.finished):
        latest_versions |= get_cell_versions(cell)
        latest_cells[_get_current_id(cell)] = cell
    kept_ids = {id(cell) for cell in latest_cells.values() if has_versions(cell, latest_versions)}
    return [cell for cell in cells if id(cell) in kept_ids]


def drop_duplicates(cells: Iterable[Cell]) -> list[Cell]:
    """Keep one cell per settings, data and seed. A restricted cell can duplicate one that was run on the subset."""
    groups: dict[tuple[Any, ...], list[Cell]] = {}
    for cell in cells:
        key = *map(cell.names.get, GROUPS), cell.seed, cell.data["fingerprint"], is_outdated_protocol(cell)
        groups.setdefault(key, []).append(cell)
    kept: list[Cell] = []
    for group in groups.values():
        ordered = sorted(group, key=lambda cell: (cell.source == "own", cell.status == "done", cell.finished))
        kept += {_hash_variants(cell): cell for cell in ordered}.values() if len(group) > 1 else group
    return kept


def _hash_variants(cell: Cell) -> str:
    return compute_digest([complete_variant(cell, group) for group in GROUPS])


def _get_current_id(cell: Cell) -> str:
    if not cell.unversioned_release or is_outdated_protocol(cell):
        return cell.id
    return compute_digest(hash_settings(cell.names, cell.settings, cell.data["fingerprint"]), cell.seed)
