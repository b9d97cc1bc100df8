"""`benchmark tune` from start to end: plan, run every model's search, log the trials and write the tuned configs."""

import logging
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import optuna
from hydra.types import RunMode
from optuna.trial import TrialState

from benchmark.core.exceptions import InputError
from benchmark.ranking.entries import Estimate
from benchmark.ranking.tables import Row, Table
from benchmark.results.cells import Cell, ResultStore
from benchmark.storage.catalog import SEARCH_SPACE_KEY
from benchmark.storage.files import require_writable
from benchmark.storage.ownership import OutputDirectory
from benchmark.sweep.configuration import as_hydra_argument, open_config_loader
from benchmark.sweep.console import show_table
from benchmark.sweep.grid import Grid
from benchmark.sweep.job import Job, RunContext
from benchmark.sweep.launch import JobStarter, Launcher
from benchmark.sweep.plan import PlannedDataset, Planner, select_jobs
from benchmark.sweep.sweep import create_run_context
from benchmark.tracking.tracker import Tracker
from benchmark.tuning.datasets import InjectedFaults, TrainingRows, derive_dataset
from benchmark.tuning.search import Search, Trial, TuneSettings
from benchmark.tuning.space import read_search_space
from benchmark.tuning.trial_runs import (
    RUN_STATUSES,
    TRIALS_EXPERIMENT,
    build_search_record,
    build_trial_record,
    format_params,
)
from benchmark.tuning.tuned_config import format_tuned_config, list_exposed_entities

log = logging.getLogger(__name__)

DEFAULT_CONFIG_DIRECTORY = "conf"


def run_tuning(overrides: Sequence[str], config_dir: str | None = None) -> None:
    """Search each model's settings, and write the best to `model/<name>_<suffix>.yaml` in the config directory.

    Args:
        overrides: The command line's overrides of conf/tune.yaml.
        config_dir: The user's config directory. Without one, the tuned configs go to `conf` in the working directory.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    arguments = list(map(as_hydra_argument, overrides))
    with open_config_loader(config_dir) as loader:
        config = loader.load_configuration("tune", arguments, RunMode.MULTIRUN)
        grid = Grid(loader, config, arguments)
        settings, launcher = TuneSettings(**config.tune), Launcher.from_config(config, grid.settings)
        context = create_run_context(grid.settings, launcher)
        tracker = Tracker(context.results.directory)
        context = replace(context, results=ResultStore(context.results.directory / "tuning"))
        searches = _create_searches(Planner(grid, context.data_dir), settings, context)
        output = OutputDirectory(Path(config_dir or DEFAULT_CONFIG_DIRECTORY) / "model")
        output.require_replaceable(f"{_get_tuned_name(search)}.yaml" for search in searches)
        if grid.settings.dry_run:
            return
        require_writable("--config-dir", output.path)
        require_writable("results_dir", context.results.directory)
        tracker.add_sweep(record := build_search_record(searches, overrides))
        typical_jobs = [job for search in searches for job in search.default_jobs] * settings.parallel_trials
        with launcher.open_session(typical_jobs, context) as start_jobs:
            _run_searches(searches, start_jobs, context.results, tracker)
    show_table(_build_summary(searches))
    _write_configs(searches, output, context.data_dir)
    tracker.sync_views(TRIALS_EXPERIMENT, [record])
    print(*tracker.describe_ui(TRIALS_EXPERIMENT, sweep=record), sep="\n")
    if tracker.error or not all(search.best_trial for search in searches):
        sys.exit(1)


def _create_searches(planner: Planner, settings: TuneSettings, context: RunContext) -> list[Search]:
    """Return a search for each model that has a setting to search."""
    models = planner.grid.variants["model"]
    if len({model.name for model in models}) < len(models):
        raise InputError(f"a model's setting cannot be swept while tuning; list its values in {SEARCH_SPACE_KEY}")
    datasets, searches = _derive_datasets(planner, settings), []
    fixed_keys = [key.removeprefix("model.") for key in planner.grid.axes if key.startswith("model.")]
    for model in models:
        if space := read_search_space(model, fixed_keys, compares_losses=settings.objective == "validation_loss"):
            log.info("%s: %d trials over %s", model.name, settings.trials, ", ".join(space))
            searches.append(Search(model, space, datasets, planner, settings, context.results))
        else:
            log.warning("Skipped model %s: it has no setting to search", model.name)
    if not searches:
        raise InputError(f"no model has a setting to search; add {SEARCH_SPACE_KEY} to the model's config")
    return searches


def _derive_datasets(planner: Planner, settings: TuneSettings) -> list[PlannedDataset]:
    """Return the datasets that the trials run on. Only `tune.objective=labels` gives them any test row."""
    if settings.objective == "labels":
        return planner.datasets
    derived_type, datasets = InjectedFaults if settings.objective == "injected_faults" else TrainingRows, []
    for source in planner.datasets:
        dataset = derive_dataset(source, derived_type, planner.data_dir)
        if dropped_names := [name for name in source.entity_names if name not in dataset.entity_names]:
            log.info("%s: too short or constant for injected faults: %s", source.name, ", ".join(dropped_names))
        if not dataset.entity_names:
            raise InputError(f"no selected entity of {source.name} can take injected faults; choose another objective")
        datasets.append(dataset)
    return datasets


def _run_searches(searches: Sequence[Search], start_jobs: JobStarter, results: ResultStore, tracker: Tracker) -> None:
    """Advance all searches together, so that the workers get the jobs of every model at once."""
    generators = {search: search.run_trials() for search in searches}
    requests = {search: next(generator) for search, generator in generators.items()}
    logged_trials: set[Trial] = set()
    while requests:
        cells = _run_missing_cells([job for jobs in requests.values() for job in jobs], start_jobs, results)
        for search in list(requests):
            del requests[search]
            with suppress(StopIteration):
                requests[search] = generators[search].send(cells)
            ended = [trial for trial in search.trials if trial.state.is_finished() and trial not in logged_trials]
            logged_trials.update(ended)
            for trial in ended:
                log.info("%s", _describe_trial(search, trial))
            tracker.sync_runs(TRIALS_EXPERIMENT, [build_trial_record(search, trial) for trial in ended])


def _run_missing_cells(jobs: Sequence[Job], start_jobs: JobStarter, results: ResultStore) -> dict[str, Cell]:
    """Return the jobs' cells by ID, running only those that have no stored result."""
    cells = {cell.id: results.load_finished(cell) or cell for job in jobs for cell in job.cells}
    with start_jobs(select_jobs(jobs, lambda cell: cells[cell.id].status == "pending")) as outputs:
        for output in outputs:
            output.save(results)
            cells |= {cell.id: cell for cell in output.cells}
    return cells


def _describe_trial(search: Search, trial: Trial) -> str:
    title = f"{search.model.name} trial {trial.number} ({format_params(trial)})"
    if trial.state == TrialState.FAIL:
        return f"{title} failed: {trial.error}"
    return f"{title}{' was pruned' * (trial.state == TrialState.PRUNED)}: {search.metric} {trial.values[-1]:.4g}"


def _build_summary(searches: Sequence[Search]) -> Table:
    rows: list[Row] = []
    for search in searches:
        states = [trial.state for trial in search.trials]
        counts = [Estimate(states.count(state), format=".0f") for state in RUN_STATUSES]
        values = [
            Estimate(trial.values[-1], format="#.4g") if trial and trial.state == TrialState.COMPLETE else "failed"
            for trial in (search.trials[0], search.best_trial)
        ]
        rows.append([search.model.name, *counts, *values, format_params(best) if (best := search.best_trial) else ""])
    title = f"Tuning: {searches[0].metric} with tune.objective={searches[0].settings.objective}"
    header = ["model", "completed", "pruned", "failed", "defaults", "best", "best settings"]
    return Table(title, header, rows, ["The best value is optimistic, since it was selected. Rank with a sweep."])


def _write_configs(searches: Sequence[Search], output: OutputDirectory, data_dir: Path) -> None:
    uses_labels = searches[0].settings.objective == "labels"
    exposed_entities = list_exposed_entities(searches[0].datasets, data_dir) if uses_labels else []
    configs = {
        _get_tuned_name(search): format_tuned_config(search, search.best_trial, exposed_entities)
        for search in searches
        if search.best_trial
    }
    if not configs:
        return
    output.write_files({f"{name}.yaml": text.encode() for name, text in configs.items()}, delete_others=False)
    print("", *(f"Tuned config: {output.path / name}.yaml" for name in configs), sep="\n")
    print(f"  Use it with: benchmark --config-dir {shlex.quote(str(output.path.parent))} model={','.join(configs)}")
    if exposed_entities:
        names = ", ".join(dict.fromkeys(f"{entry['dataset']} {entry['entity']}" for entry in exposed_entities))
        print(f"  Its rankings leave out the tuning entities: {names}")


def _get_tuned_name(search: Search) -> str:
    return f"{search.model.name}_{search.settings.suffix}"
