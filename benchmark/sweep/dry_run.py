"""The table that `dry_run=true` prints."""

from collections.abc import Sequence

from benchmark.core.entity import Entity
from benchmark.pipeline.spec import RunSpec
from benchmark.ranking.entries import Estimate, group_by
from benchmark.ranking.tables import Row, Table
from benchmark.results.cells import Cell
from benchmark.results.inputs import load_cell_entities
from benchmark.sweep.job import RunContext

LABEL_COLUMNS = "dataset", "model", "scoring", "threshold", "seeds"
COUNT_COLUMNS = "cells", "done", "fits", "cached", "to fit"


def build_dry_run_table(cells: Sequence[Cell], context: RunContext) -> Table:
    """Return one row for each dataset and model, with its numbers of cells and fits, and a row of totals."""
    rows: list[tuple[list[str], list[int]]] = []
    for data_cells in group_by(cells, _get_data_key).values():
        entities = load_cell_entities(data_cells[0], context.data_dir)
        for model_cells in group_by(data_cells, lambda cell: str(cell.settings["model"])).values():
            labels = [
                ", ".join(dict.fromkeys(cell.names[group] for cell in model_cells)) for group in LABEL_COLUMNS[:-1]
            ]
            seeds = ",".join(map(str, sorted({cell.seed for cell in model_cells})))
            rows.append(([*labels, seeds], _count_work(model_cells, entities, context)))
    rows.append((["total", "", "", "", ""], list(map(sum, zip(*(counts for _, counts in rows))))))
    table_rows: list[Row] = [[*labels, *(Estimate(count, format=".0f") for count in counts)] for labels, counts in rows]
    return Table("Dry run: nothing was fitted or logged", [*LABEL_COLUMNS, *COUNT_COLUMNS], table_rows)


def _get_data_key(cell: Cell) -> str:
    return str([cell.settings["protocol"], cell.settings["dataset"], cell.data["fingerprint"]])


def _count_work(cells: list[Cell], entities: list[Entity], context: RunContext) -> list[int]:
    """Return the values of `COUNT_COLUMNS`. A fit is cached if the errors of all its entities are."""
    fitter = RunSpec.from_settings(cells[0].settings).create_fitter()
    tasks_by_seed = fitter.list_tasks(entities, sorted({cell.seed for cell in cells}))
    fits = {seed: frozenset(task.key for task in tasks) for seed, tasks in tasks_by_seed.items()}
    cached = {keys for keys in fits.values() if all(context.cache.get_path(key).exists() for key in keys)}
    required = {fits[cell.seed] for cell in cells if cell.status == "pending"}
    done_count = sum(cell.status == "done" for cell in cells)
    return [len(cells), done_count, len(set(fits.values())), len(cached), len(required - cached)]
