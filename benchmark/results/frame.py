"""Results as a pandas data frame, and cells from such a frame."""

import json
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import pandas as pd

from benchmark.core.exceptions import InputError
from benchmark.core.settings import validate_value
from benchmark.results.cells import GROUPS, Cell, DataSummary, ResultStore, merge_cells
from benchmark.results.identity import complete_variant, drop_superseded, get_protocol_label
from benchmark.results.selection import select_cells
from benchmark.storage.fingerprint import compute_digest

KEY_COLUMNS = "dataset", "model", "scoring", "threshold", "seed", "protocol", "source"
# The columns that are neither settings nor metrics, and the value that stands in if a frame lacks one.
COLUMN_DEFAULTS = {
    "scoring": "own",
    "threshold": "unspecified",
    "seed": 0,
    "protocol": "default",
    "source": "own",
    "status": "done",
    "uses_labels": False,
    "lookahead": 0,
    "simulated": False,
    "entity_count": 1,
    "data_fingerprint": "",
    "cell": "",
}


def load_results(
    results_dir: str | Path | Sequence[str | Path] = "results/runs",
    per_entity: bool = False,
    *,
    entities: str | Sequence[str] | None = None,
    exclude_entities: str | Sequence[str] | None = None,
    baselines: Literal["published"] | None = None,
) -> pd.DataFrame:
    """Load the current cells of one or more results directories as a data frame.

    Args:
        results_dir: A sweep's `results_dir`, or a list of them to merge.
        per_entity: Return one row per cell and entity instead of one row per cell.
        entities: Names or globs of the entities to keep. Metrics are averaged again over them.
        exclude_entities: Names or globs of the entities to leave out.
        baselines: "published" adds the comparable cells that ship with the package.

    Returns:
        The columns `dataset`, `model`, `scoring`, `threshold`, `seed`, `protocol` and `source` (own or published),
        `entity` if `per_entity`, each changed setting such as `model.lr`, `validation_loss`, each metric, and the
        cell's properties. A metric is NaN where it is undefined or `status` is "failed". Superseded cells and
        tuning entities are left out.
    """
    validate_value("baselines", baselines, Literal["published"] | None)
    stores = [ResultStore(Path(directory).expanduser()) for directory in _to_list(results_dir)]
    cells = drop_superseded(merge_cells(cell for store in stores for cell in store.require_cells()))
    return build_frame(select_cells(cells, _to_list(entities), _to_list(exclude_entities), baselines), per_entity)


def build_frame(cells: Sequence[Cell], per_entity: bool = False) -> pd.DataFrame:
    """Return the frame that `load_results` describes. `attrs["chance"]` has the chance metrics by data fingerprint."""
    keys = pd.DataFrame(
        [
            cell.names | {"protocol": get_protocol_label(cell), "seed": cell.seed, "source": cell.source}
            for cell in cells
        ],
        columns=KEY_COLUMNS,
    )
    metrics = pd.DataFrame([{"validation_loss": None} | cell.metrics for cell in cells], dtype=float)
    frame = pd.concat([keys, _build_setting_columns(cells), metrics, pd.DataFrame(map(_get_properties, cells))], axis=1)
    if per_entity:
        frame = _expand_entities(frame, cells, list(metrics))
    frame = frame.sort_values(list(KEY_COLUMNS), kind="stable", ignore_index=True)
    frame.attrs["chance"] = {
        fingerprint: cell.chance
        for cell in {cell.data["fingerprint"]: cell for cell in cells if cell.chance}.values()
        for fingerprint in (cell.data["fingerprint"], compute_digest(sorted(cell.data["entity_fingerprints"])))
    }
    return frame


def build_cells(frame: pd.DataFrame) -> list[Cell]:
    """Invert `build_frame` for any selection of its rows. Only `dataset`, `model` and one metric are required."""
    if missing := [name for name in ("dataset", "model") if name not in frame or frame[name].isna().any()]:
        raise InputError(f"every row of the data frame needs a value in the column {missing[0]!r}")
    if frame.empty:
        raise InputError("the data frame has no rows")
    chance, frame = frame.attrs.get("chance", {}), _fill_defaults(frame.reset_index(drop=True))
    setting_columns = [name for name in frame if "." in name and name.partition(".")[0] in GROUPS]
    other_columns = {*COLUMN_DEFAULTS, *setting_columns, "dataset", "model", "entity"}
    metrics = [name for name in frame.select_dtypes("number") if name not in other_columns]
    key_columns = [*KEY_COLUMNS, *setting_columns, *(() if "entity" in frame else ["data_fingerprint"])]
    rows_by_key: dict[str, list[dict[str, Any]]] = {}
    for row in frame.to_dict("records"):
        rows_by_key.setdefault(str([row[name] for name in key_columns]), []).append(row)
    return [_build_cell(rows, setting_columns, metrics, chance) for rows in rows_by_key.values()]


def _to_list(value: Any) -> list[Any]:
    return [] if value is None else [value] if isinstance(value, str | Path) else list(value)


def _get_properties(cell: Cell) -> dict[str, Any]:
    return {
        "status": cell.status,
        "uses_labels": cell.uses_labels,
        "lookahead": cell.lookahead,
        "simulated": cell.data["simulated"],
        "entity_count": len(cell.data["entities"]),
        "data_fingerprint": cell.data["fingerprint"],
        "cell": cell.id,
    }


def _build_setting_columns(cells: Sequence[Cell]) -> pd.DataFrame:
    """Return a column for each setting that was overridden, or that differs between cells of one option."""
    columns = {key for cell in cells for key in cell.changed}
    settings: dict[str, list[dict[str, Any]]] = {group: [] for group in GROUPS}  # flattened, one per cell
    no_variant: tuple[Any, dict[str, Any]] = None, {}
    for group in GROUPS:
        previous: dict[str, Any] = {}  # by option, its latest variant and the flattened form
        for cell in cells:
            variant, flattened = previous.get(cell.names[group], no_variant)
            if cell.variants[group] != variant:
                current = _flatten_settings(complete_variant(cell, group), group)
                if variant is not None:
                    columns |= {name for name in current | flattened if current.get(name) != flattened.get(name)}
                previous[cell.names[group]] = cell.variants[group], current
            settings[group].append(previous[cell.names[group]][1])
    data = {name: [values.get(name) for values in settings[name.partition(".")[0]]] for name in sorted(columns)}
    return pd.DataFrame(data, index=range(len(cells)))


def _flatten_settings(settings: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Return hashable values by dotted key. An interpolation, whose value depends on the dataset, is left out."""
    flattened: dict[str, Any] = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            flattened |= _flatten_settings(value, f"{prefix}.{name}")
        elif "${" not in str(value):
            flattened[f"{prefix}.{name}"] = json.dumps(value) if isinstance(value, list) else value
    return flattened


def _expand_entities(frame: pd.DataFrame, cells: Sequence[Cell], metrics: list[str]) -> pd.DataFrame:
    """Repeat each row per entity. A metric that is not stored per entity, such as `fit_s`, keeps the cell's value."""
    expanded = frame.loc[frame.index.repeat(frame["entity_count"])].drop(columns="entity_count").reset_index(drop=True)
    expanded.insert(len(KEY_COLUMNS), "entity", [name for cell in cells for name in cell.data["entities"]])
    expanded["data_fingerprint"] = [value for cell in cells for value in cell.data["entity_fingerprints"]]
    for metric in metrics:
        values: list[float | None] = []
        for cell in cells:
            values += cell.per_entity.get(metric) or [cell.metrics.get(metric)] * len(cell.data["entities"])
        expanded[metric] = pd.array(values, dtype=float)
    return expanded


def _fill_defaults(frame: pd.DataFrame) -> pd.DataFrame:
    """A row that the user added takes the data properties of the other rows of its dataset."""
    keys = ["dataset", "entity"] if "entity" in frame else ["dataset"]
    for name in {"data_fingerprint", "entity_count", "simulated"}.intersection(frame):
        frame[name] = frame[name].fillna(frame.groupby(keys, observed=True)[name].transform("first"))
    for name, default in COLUMN_DEFAULTS.items():
        frame[name] = frame[name].astype(object).fillna(default) if name in frame else default
    return frame


def _build_cell(rows: list[dict[str, Any]], setting_columns: list[str], metrics: list[str], chance: dict) -> Cell:
    first = rows[0]
    names = {group: str(first[group]) for group in GROUPS}
    if len({row.get("entity") for row in rows}) < len(rows):
        raise InputError(f"the data frame has duplicate rows for {' '.join(names.values())} seed={first['seed']}")
    settings: dict[str, dict[str, Any]] = {group: {} for group in GROUPS}
    for column in setting_columns:
        if pd.notna(value := first[column]):
            group, _, name = column.partition(".")
            settings[group][name] = int(value) if isinstance(value, float) and value.is_integer() else value
    if "entity" in first:
        rows = sorted(rows, key=lambda row: str(row["entity"]))
        entities = [str(row["entity"]) for row in rows]
        fingerprints = [row["data_fingerprint"] or name for row, name in zip(rows, entities)]
        fingerprint = compute_digest(sorted(fingerprints))
    else:
        entities = fingerprints = list(map(str, range(int(first["entity_count"]))))
        fingerprint = first["data_fingerprint"]
    columns = {name: [row[name] if pd.notna(row[name]) else None for row in rows] for name in metrics}
    defined = {name: [value for value in values if value is not None] for name, values in columns.items()}
    return Cell(
        id=first["cell"],
        code="",
        fit="",
        seed=int(first["seed"]),
        names=names,
        settings=settings,
        variants=settings,
        changed={},
        data=DataSummary(
            fingerprint=fingerprint,
            entities=entities,
            entity_fingerprints=fingerprints,
            differences=[],
            simulated=bool(first["simulated"]),
        ),
        deterministic=False,
        output="score" if names["scoring"] == "own" else "errors",
        status=first["status"],
        chance=chance.get(fingerprint, {}),
        source=first["source"],
        metrics={name: fmean(values) for name, values in defined.items() if values},
        per_entity=columns if "entity" in first else {},
        lookahead=first["lookahead"],
        uses_labels=bool(first["uses_labels"]),
    )
