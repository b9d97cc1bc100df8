"""Selection of entities by name or glob, and restriction of finished cells to a subset of their entities."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from benchmark.core.exceptions import InputError
from benchmark.metrics.columns import MetricColumns, average_columns
from benchmark.results.cells import Cell, DataSummary
from benchmark.storage.fingerprint import compute_digest

type Patterns = Sequence[str] | None

MAX_LISTED_NAMES = 20


def select_entity_names(
    names: Iterable[str], entities: Patterns = None, exclude_entities: Patterns = None
) -> list[str]:
    """Return, in order, the `names` that match `entities` (all, if it is empty) and do not match `exclude_entities`."""
    return [
        name
        for name in names
        if (not entities or _has_match(name, entities)) and not _has_match(name, exclude_entities or ())
    ]


def require_matching_patterns(names: Collection[str], entities: Patterns, exclude_entities: Patterns) -> None:
    """Raise InputError if a pattern matches none of `names`, the entities of all datasets, or if none is selected."""
    for key, patterns in ("entities", entities), ("exclude_entities", exclude_entities):
        for pattern in patterns or ():
            if not select_entity_names(names, [pattern]):
                listed = ", ".join(list(dict.fromkeys(names))[:MAX_LISTED_NAMES])
                raise InputError(f"{key}: {pattern!r} matches no entity; the names include {listed}")
    if not select_entity_names(names, entities, exclude_entities):
        raise InputError(f"entities={entities} and exclude_entities={exclude_entities} select no entity")


def restrict_data(data: DataSummary, names: Collection[str]) -> DataSummary:
    """Return the summary of the entities `names`. Equal subsets have equal fingerprints, however they were selected."""
    selected = [pair for pair in zip(data["entities"], data["entity_fingerprints"]) if pair[0] in names]
    if len(selected) == len(data["entities"]):
        return data
    fingerprints = [fingerprint for _, fingerprint in selected]
    return data | {
        "fingerprint": compute_digest(fingerprints),
        "entities": [name for name, _ in selected],
        "entity_fingerprints": fingerprints,
        "differences": [*data["differences"], f"restricted to {len(selected)} of {len(data['entities'])} entities"],
    }


def restrict_cell(cell: Cell, names: Collection[str]) -> Cell:
    """Return `cell` with its metrics averaged over the entities `names`. Values not stored per entity are dropped."""
    indices = [index for index, name in enumerate(cell.data["entities"]) if name in names]
    if len(indices) == len(cell.data["entities"]):
        return cell
    per_entity = _select_rows(cell.per_entity, indices)
    chance = {name: _select_rows(columns, indices) for name, columns in cell.chance_per_entity.items()}
    return replace(
        cell,
        data=restrict_data(cell.data, names),
        metrics={name: mean for name, mean in average_columns(per_entity).items() if name in cell.metrics},
        missing={name: reason for name, reason in cell.missing.items() if None in per_entity.get(name, [None])},
        per_entity=per_entity,
        chance={name: average_columns(columns) for name, columns in chance.items()},
        chance_per_entity=chance,
        events=[event for event in cell.events if event["entity"] in names],
        by_kind={},
    )


def select_entities(cells: Sequence[Cell], entities: Patterns = None, exclude_entities: Patterns = None) -> list[Cell]:
    """Restrict each cell to the selected entities, and drop the cells that have none of them."""
    if not entities and not exclude_entities:
        return list(cells)
    all_names = dict.fromkeys(name for cell in cells for name in cell.data["entities"])
    require_matching_patterns(all_names, entities, exclude_entities)
    names = set(select_entity_names(all_names, entities, exclude_entities))
    return [restrict_cell(cell, names) for cell in cells if not names.isdisjoint(cell.data["entities"])]


def exclude_tuning_entities(cells: Sequence[Cell]) -> list[Cell]:
    """Remove each entity that a model was tuned on from all cells of its dataset, so that they remain comparable."""
    excluded: dict[str, set[str]] = {}
    for cell in cells:
        excluded.setdefault(cell.names["dataset"], set()).update(cell.tuning_entities)
    restricted = []
    for cell in cells:
        dataset = cell.names["dataset"]
        if not excluded[dataset]:
            restricted.append(cell)
        elif names := set(cell.data["entities"]) - excluded[dataset]:
            note = f"Excluded from {dataset}, since a model was tuned on them: {', '.join(sorted(excluded[dataset]))}."
            restricted.append(replace(restrict_cell(cell, names), notes=[*cell.notes, note]))
    return restricted


def _has_match(name: str, patterns: Iterable[str]) -> bool:
    """Patterns are converted to text because a command line parses `entities=[1,2]` as integers."""
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in map(str, patterns))


def _select_rows(columns: MetricColumns, indices: list[int]) -> MetricColumns:
    return {name: [values[index] for index in indices] for name, values in columns.items()}
