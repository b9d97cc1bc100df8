"""A sweep from start to end: plan, run the missing cells, log, rank and report."""

__lazy_modules__ = ["benchmark.sweep.publishing", "benchmark.training.devices"]  # matplotlib and torch

import logging
import sys
import time
from collections.abc import Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra.types import HydraContext
from omegaconf import DictConfig

from benchmark.core.exceptions import InputError
from benchmark.pipeline.components import list_targets
from benchmark.ranking.selection import select_for_ranking
from benchmark.report.options import ReportOptions
from benchmark.results.cells import Cell, ResultStore
from benchmark.results.identity import drop_superseded
from benchmark.results.scores import ScoreLoader
from benchmark.storage.cache import Cache
from benchmark.storage.files import require_writable
from benchmark.sweep.configuration import apply_user_configs, handle_cli_errors
from benchmark.sweep.console import show_channels, show_failures, show_recommendation, show_results, show_table
from benchmark.sweep.dry_run import build_dry_run_table
from benchmark.sweep.grid import Grid
from benchmark.sweep.job import Job, RunContext
from benchmark.sweep.launch import Launcher
from benchmark.sweep.plan import Planner, select_jobs
from benchmark.sweep.publishing import publish_report
from benchmark.sweep.settings import SweepSettings
from benchmark.tracking.cell_runs import (
    BASELINES_EXPERIMENT,
    CELLS_EXPERIMENT,
    build_cell_records,
    build_run_names,
    build_sweep_record,
    sync_baselines,
    sync_cells,
)
from benchmark.tracking.tracker import Tracker
from benchmark.training.devices import count_gpus

log = logging.getLogger(__name__)


def run_sweep(
    _params: list[str], arguments: list[str], hydra_context: HydraContext, config: DictConfig, **_: Any
) -> None:
    """Run the sweep that the command line's overrides `arguments` describe. Exits with code 1 if a cell failed.

    `_params` is ignored: `Grid` reads `hydra.sweeper.params` once the user's configs have taken precedence.
    """
    with handle_cli_errors():
        log.info("Planning")
        config = apply_user_configs(hydra_context.config_loader, config, arguments)
        grid = Grid(hydra_context.config_loader, config, arguments)
        settings, launcher = grid.settings, Launcher.from_config(config, grid.settings)
        context = create_run_context(settings, launcher)
        planner = Planner(grid, context.data_dir)
        jobs = planner.plan_sweep()
        for reason, count in planner.skipped.items():
            log.info("Skipped %d cells: %s", count, reason)
        if not jobs:
            print("Nothing to run.")
            return
        for name in () if settings.dry_run else (".", "cells", "fits", "sweeps"):
            require_writable("results_dir", context.results.directory / name)
        planned_cells = [cell for job in jobs for cell in job.cells]
        cells = {cell.id: context.results.load_finished(cell) or cell for cell in planned_cells}
        jobs = select_jobs(jobs, lambda cell: cells[cell.id].status == "pending")
        log.info("%d cells, of which %d are still to run", len(cells), sum(len(job.cells) for job in jobs))
        if settings.dry_run:  # a stored cell can name a class by its former import path
            show_table(
                build_dry_run_table([replace(cell, status=cells[cell.id].status) for cell in planned_cells], context)
            )
            return
        arguments = [argument.removeprefix("++") for argument in arguments]
        tracker = Tracker(context.results.directory)
        tracker.add_sweep(build_sweep_record(list(cells.values()), [], arguments, settings.metric))
        cells |= _run_jobs(jobs, launcher, context, tracker, build_run_names(list(cells.values())))
        _summarize_sweep(list(cells.values()), arguments, settings, context, tracker)
        if tracker.error or any(cell.status == "failed" for cell in cells.values()):
            sys.exit(1)


def create_run_context(settings: SweepSettings, launcher: Launcher) -> RunContext:
    """Return the directories and the device of a sweep. Raises InputError if a local GPU is named and missing."""
    data_dir, results_dir, cache_dir = (
        Path(name).expanduser().resolve() for name in (settings.data_dir, settings.results_dir, settings.cache_dir)
    )
    is_local_gpu = settings.device.startswith("cuda") and launcher.is_local
    if is_local_gpu and int(settings.device.partition(":")[2] or 0) >= count_gpus():
        raise InputError(f"device={settings.device} is unavailable: torch finds {count_gpus()} usable CUDA devices")
    return RunContext(data_dir, ResultStore(results_dir), Cache(cache_dir, settings.cache_gb), settings.device)


def _run_jobs(
    jobs: Sequence[Job], launcher: Launcher, context: RunContext, tracker: Tracker, run_names: dict[str, str]
) -> dict[str, Cell]:
    """Return the jobs' cells by ID. Each is saved and logged as soon as its fit ends."""
    cells: dict[str, Cell] = {}
    with launcher.start_jobs(jobs, context) as outputs:
        tracker.sync_runs(CELLS_EXPERIMENT, [])  # opens the store while the workers start
        for output in outputs:
            output.save(context.results)
            cells |= {cell.id: cell for cell in output.cells}
            tracker.sync_runs(CELLS_EXPERIMENT, build_cell_records(output.cells, context.results, run_names))
    return cells


def _summarize_sweep(
    cells: list[Cell], arguments: list[str], settings: SweepSettings, context: RunContext, tracker: Tracker
) -> None:
    """Bring MLflow up to date, print the rankings of `cells`, and write the report of all current cells."""
    stored_cells = _load_stored_cells(context.results, {cell.id for cell in cells})
    current_cells = drop_superseded(stored_cells)
    ranked_cells = select_for_ranking(cells, settings.best_by_validation, settings.baselines)
    record = build_sweep_record(cells, ranked_cells, arguments, settings.metric)
    tracker.add_sweep(record)
    sync_cells(tracker, context.results, stored_cells, current_cells)
    sync_baselines(tracker, ranked_cells)
    show_channels(cells, context.results)
    show_results(ranked_cells, settings.metric)
    if settings.recommend:
        show_recommendation(ranked_cells, settings.metric)
    show_failures(cells)
    print(f"\nResults: {context.results.directory}")
    if settings.report:
        targets = frozenset[str]().union(*(list_targets(cell.settings) for cell in cells))
        loader = ScoreLoader(context.results, context.cache, context.data_dir, targets, context.device)
        options = ReportOptions(
            metric=[settings.metric], best_by_validation=settings.best_by_validation, baselines=settings.baselines
        )
        print(f"Report: {publish_report(current_cells, options, [loader], tracker)}")
    print(*tracker.describe_ui(CELLS_EXPERIMENT, BASELINES_EXPERIMENT, sweep=record), sep="\n")


def _load_stored_cells(results: ResultStore, sweep_ids: Set[str]) -> list[Cell]:
    """Return all stored cells. If an edit was undone, this sweep's reused cells become the latest again."""
    stored = results.load_cells()
    reverted_ids = sweep_ids - {cell.id for cell in drop_superseded(stored)}
    for cell in stored:
        if cell.id in reverted_ids:
            cell.finished = time.time()
            results.save(cell)
    return stored
