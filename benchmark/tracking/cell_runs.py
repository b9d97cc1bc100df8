"""The MLflow runs of cells, of published baselines and of chance baselines."""

import logging
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmark.ranking.entries import build_entries
from benchmark.results.cells import GROUPS, Cell, ResultStore, Settings
from benchmark.storage.fingerprint import compute_digest
from benchmark.tracking.sweeps import SweepRecord
from benchmark.tracking.tracker import Record, Run, Tracker

log = logging.getLogger(__name__)

CELLS_EXPERIMENT, BASELINES_EXPERIMENT = "benchmark", "benchmark baselines"
CHANCE_KEY_PREFIX = "chance-"
METRIC_COLUMNS = "fc1", "vus_pr", "auprc", "fit_s"


def build_sweep_record(
    cells: Sequence[Cell], ranked_cells: Sequence[Cell], arguments: Sequence[str], metric: str
) -> SweepRecord:
    """Return the record of a sweep over `cells`, with the published baselines among `ranked_cells`."""
    baseline_keys = [record.key for record in (*_build_published_records(ranked_cells), *_build_chance_records(cells))]
    cell_ids = sorted(cell.id for cell in cells)
    changed_keys = dict.fromkeys(key for cell in cells for key in cell.changed)
    swept_keys = [key for key in changed_keys if len({str(cell.changed.get(key)) for cell in cells}) > 1]
    return SweepRecord(
        id=compute_digest(cell_ids, metric),
        name=" ".join(arguments) or "defaults",
        metrics=[metric, *METRIC_COLUMNS],
        params=[*swept_keys, *GROUPS[:-1], "seed"],
        tags=["source", "entities", "uses_test_labels"],
        run_keys=[*cell_ids, *baseline_keys],
    )


def build_run_names(cells: Sequence[Cell]) -> dict[str, str]:
    """Return a unique name by cell ID: its options, each with the settings that vary among `cells`, and its seed."""
    entries = build_entries(cells)
    groups = GROUPS if len({entry.protocol for entry in entries}) > 1 else GROUPS[:-1]
    return {
        cell.id: " ".join([*(getattr(entry, group) for group in groups), f"seed={cell.seed}"])
        for entry in entries
        for cell in entry.cells
    }


def build_cell_records(cells: Iterable[Cell], results: ResultStore, run_names: dict[str, str]) -> list[Record]:
    """Return one record for each cell. `results` supplies the loss curves."""
    return [
        Record(cell.id, _get_run_version(cell), run_names[cell.id], partial(build_cell_run, cell, results))
        for cell in cells
    ]


def sync_cells(tracker: Tracker, results: ResultStore, stored: Sequence[Cell], current: Sequence[Cell]) -> None:
    """Log the `stored` cells that are among the `current` ones, and delete the runs of the superseded ones.

    The chance baselines of the `current` cells and the saved views of the recorded sweeps are logged too.
    """
    current_ids = {cell.id for cell in current}
    if superseded_ids := {cell.id for cell in stored} - current_ids:
        log.info("%d stored cells are from other code versions, and are left out until run again", len(superseded_ids))
    records = build_cell_records((cell for cell in stored if cell.id in current_ids), results, build_run_names(current))
    tracker.sync_runs(CELLS_EXPERIMENT, records, is_obsolete=superseded_ids.__contains__)
    tracker.sync_runs(
        BASELINES_EXPERIMENT, _build_chance_records(current), lambda key: key.startswith(CHANCE_KEY_PREFIX)
    )
    sweeps = [sweep for sweep in tracker.sweeps.values() if current_ids & {*sweep.run_keys}]
    for experiment in CELLS_EXPERIMENT, BASELINES_EXPERIMENT:
        tracker.sync_views(experiment, sweeps)


def sync_baselines(tracker: Tracker, ranked_cells: Sequence[Cell]) -> None:
    """Log the published cells among `ranked_cells`."""
    tracker.sync_runs(BASELINES_EXPERIMENT, _build_published_records(ranked_cells))


def flatten_settings(settings: Settings, prefix: str = "") -> dict[str, Any]:
    """Return nested settings under dotted keys."""
    flattened: dict[str, Any] = {}
    for key, value in settings.items():
        flattened |= (
            flatten_settings(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
        )
    return flattened


def build_cell_tags(cell: Cell) -> dict[str, Any]:
    """Return the tags that say whether two runs can be compared."""
    return _build_data_tags(cell) | {
        "source": cell.source,
        "uses_test_labels": cell.uses_labels,
        "lookahead_steps": f"{cell.lookahead:g}",
        "deterministic": cell.deterministic,
        **({"tuning_entities": ", ".join(cell.tuning_entities)} if cell.tuning_entities else {}),
    }


def build_cell_run(cell: Cell, results: ResultStore | None = None) -> Run:
    """Return a cell's run, whose duration is that of its fit. The fit's first cell also has the loss curves."""
    environment = dict(cell.environment)
    tags = build_cell_tags(cell) | {
        "cell": cell.id,
        "fit": cell.fit,
        "code_fingerprint": cell.code,
        "code_versions": ", ".join(f"{name} {version}" for name, version in cell.versions.items()),
        "device": environment.pop("device", "unknown"),
        "versions": ", ".join(f"{name} {version}" for name, version in environment.items()),
        **{f"missing.{metric}": reason for metric, reason in cell.missing.items()},
        **({"error": cell.error} if cell.error else {}),
    }
    curves: dict[str, list[float]] = {}
    artifacts: dict[Path, str | None] = {}
    if results and (fit := results.load_fit(cell.fit)) and fit["cell"] == cell.id:
        curves = _average_loss_curves([losses for entity in fit["entities"].values() for losses in entity["losses"]])
        artifacts = {results.get_fit_path(cell.fit): None}
    return Run(
        params=cell.names | {"seed": cell.seed} | flatten_settings(cell.settings),
        metrics=cell.metrics,
        tags=tags,
        status="FAILED" if cell.status == "failed" else "FINISHED",
        dataset=(cell.names["dataset"], cell.data["fingerprint"]),
        curves=curves,
        artifacts=artifacts,
        end_time=cell.finished,
        duration_s=cell.metrics.get("fit_s", 0),
    )


def _get_run_version(cell: Cell) -> str:
    return compute_digest(cell.code, cell.error, cell.metrics)


def _build_data_tags(cell: Cell) -> dict[str, Any]:
    return {
        "simulated_data": cell.data["simulated"],
        "entities": len(cell.data["entities"]),
        "data_fingerprint": cell.data["fingerprint"],
        **({"data_differences": "; ".join(cell.data["differences"])} if cell.data["differences"] else {}),
    }


def _build_published_records(cells: Sequence[Cell]) -> list[Record]:
    """A published cell has one run for each subset of entities that it was restricted to."""
    return [
        Record(
            compute_digest(cell.id, cell.data["fingerprint"]),
            _get_run_version(cell),
            f"{cell.title} (published)",
            partial(build_cell_run, cell),
        )
        for cell in cells
        if cell.source == "published"
    ]


def _build_chance_records(cells: Sequence[Cell]) -> list[Record]:
    """Return the chance rows that the tables show beside `cells`: an alarm that is always on, and random scores."""
    representatives = {
        (cell.names["dataset"], cell.names["protocol"], cell.data["fingerprint"], name, str(cell.chance[name])): cell
        for cell in cells
        for name in ("always_on", "best_f" if cell.names["threshold"] == "best_f" else "top_k")
        if name in cell.chance
    }
    records = []
    for identity, cell in representatives.items():
        dataset, protocol, fingerprint, name, _ = identity
        params = {"dataset": dataset, "protocol": protocol, "model": "chance", "threshold": name}
        tags = _build_data_tags(cell) | {"source": "chance", "uses_test_labels": name != "always_on"}
        build_run = partial(Run, params, cell.chance[name], tags, dataset=(dataset, fingerprint))
        label = "always on" if name == "always_on" else f"random scores at {name}"
        records.append(
            Record(CHANCE_KEY_PREFIX + compute_digest(identity), "1", f"{dataset} chance: {label}", build_run)
        )
    return records


def _average_loss_curves(network_losses: list[list[list[float]]]) -> dict[str, list[float]]:
    """Return each epoch's mean loss over the networks that were still training."""
    epochs = [[losses for losses in epoch if losses] for epoch in zip_longest(*network_losses)]
    return {
        name: [fmean(losses[column] for losses in epoch) for epoch in epochs]
        for column, name in enumerate(["loss/training", "loss/validation"])
        if epochs and epochs[0][0][column] is not None
    }
