"""The MLflow runs of trials."""

from collections.abc import Sequence
from functools import partial

from optuna.trial import TrialState

from benchmark.storage.fingerprint import compute_digest
from benchmark.tracking.cell_runs import flatten_settings
from benchmark.tracking.sweeps import SweepRecord
from benchmark.tracking.tracker import Record, Run
from benchmark.tuning.search import Search, Trial

TRIALS_EXPERIMENT = "benchmark tuning"
RUN_STATUSES = {TrialState.COMPLETE: "FINISHED", TrialState.PRUNED: "KILLED", TrialState.FAIL: "FAILED"}


def build_search_record(searches: Sequence[Search], arguments: Sequence[str]) -> SweepRecord:
    """Return the record that tags the trials of one command, and sorts them by their objective."""
    return SweepRecord(
        id=compute_digest([search.id for search in searches]),
        name=" ".join(["tune", *arguments]),
        metrics=[searches[0].metric],
        params=["model", "trial", *dict.fromkeys(f"model.{key}" for search in searches for key in search.space)],
        tags=["state"],
        run_keys=[f"{search.id}-{number}" for search in searches for number in range(search.settings.trials)],
    )


def build_trial_record(search: Search, trial: Trial) -> Record:
    """Return the record of a trial that has ended."""
    version = compute_digest(trial.params, trial.values, trial.state.name, trial.error)
    name = f"{search.model.name} trial {trial.number} ({format_params(trial)})"
    return Record(f"{search.id}-{trial.number}", version, name, partial(_build_trial_run, search, trial))


def format_params(trial: Trial) -> str:
    return ", ".join(f"{key}={value}" for key, value in trial.params.items()) or "defaults"


def _build_trial_run(search: Search, trial: Trial) -> Run:
    """Only a completed trial has the objective's metric, so that a partial value never sorts above a full one."""
    params = flatten_settings({"model": search.model.settings}) | flatten_settings({"model": trial.params})
    params |= {
        "model": search.model.name,
        "trial": trial.number,
        "dataset": ",".join(dict.fromkeys(dataset.name for dataset in search.datasets)),
        "objective": search.settings.objective,
    }
    tags = {"state": trial.state.name.lower(), "uses_test_labels": search.settings.objective == "labels"}
    return Run(
        params=params,
        metrics={search.metric: trial.values[-1]} if trial.state == TrialState.COMPLETE else {},
        tags=tags | ({"error": trial.error} if trial.error else {}),
        status=RUN_STATUSES[trial.state],
        curves={"objective_by_stage": trial.values},
        end_time=max((cell.finished for cell in trial.cells), default=0),
        duration_s=sum({cell.fit: cell.metrics.get("fit_s", 0) for cell in trial.cells}.values()),
    )
