"""The search of one model's settings: an Optuna study whose trials are evaluated as cells.

A study is a deterministic function of its sampler's seed and of its cells' results. It is therefore kept in memory,
and resumed by replaying it against the stored cells.
"""

from collections.abc import Generator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Annotated, Any, Literal

import optuna
from optuna.distributions import FloatDistribution
from optuna.pruners import SuccessiveHalvingPruner
from optuna.samplers import TPESampler
from optuna.trial import TrialState
from pydantic import Field, NonNegativeInt, PositiveInt, StrictBool, StringConstraints

from benchmark.core.exceptions import InputError
from benchmark.core.settings import Validated
from benchmark.ranking.entries import get_metric_sign, group_by
from benchmark.results.cells import Cell, ResultStore
from benchmark.storage.fingerprint import compute_digest
from benchmark.sweep.grid import Variant, assign_setting
from benchmark.sweep.job import Job
from benchmark.sweep.plan import PlannedDataset, Planner, resolve_settings
from benchmark.tuning.space import SearchSpace, select_defaults

REDUCTION_FACTOR = 3  # about one trial in this many passes each stage
FULL_BUDGET = 9  # a stage's budget is in ninths of the epochs or entities
STAGE_BUDGETS = 1, 3, FULL_BUDGET
RANDOM_TRIAL_COUNT = 8  # the trials before TPE takes over
SIGNIFICANT_DIGITS = 3


@dataclass(frozen=True)
class TuneSettings(Validated):
    """The keys under `tune` in conf/tune.yaml."""

    objective: Literal["injected_faults", "validation_loss", "labels"]
    trials: Annotated[int, Field(ge=1, le=100_000)]
    parallel_trials: PositiveInt
    prune: StrictBool
    sampler_seed: Annotated[NonNegativeInt, Field(lt=2**32)]
    suffix: Annotated[str, StringConstraints(pattern=r"^[\w-]+$")]


@dataclass(eq=False)
class Trial:
    """One setting of the model. Trial 0 has the defaults, and so no `params`."""

    handle: optuna.Trial
    params: dict[str, Any]
    state: TrialState = TrialState.RUNNING
    values: list[float] = field(default_factory=list)  # the objective after each stage
    cells: list[Cell] = field(default_factory=list)  # of all stages
    error: str = ""
    has_converged: bool = False  # early stopping ended every network, so more epochs would change nothing

    @property
    def number(self) -> int:
        return self.handle.number


class Search:
    """One model's study. Its objective is the mean of `metric` over the datasets, each averaged over its cells."""

    def __init__(
        self,
        model: Variant,
        space: SearchSpace,
        datasets: Sequence[PlannedDataset],
        planner: Planner,
        settings: TuneSettings,
        results: ResultStore,
    ) -> None:
        self.model, self.space, self.datasets = model, space, datasets
        self.planner, self.settings, self.results = planner, settings, results
        self.metric = "validation_loss" if settings.objective == "validation_loss" else planner.grid.settings.metric
        self.sign = get_metric_sign(self.metric)
        self.default_jobs = [job for dataset in datasets for job in planner.plan_model(dataset, model)]
        if not self.default_jobs:
            raise InputError(f"model={model.name} has no cell to run: {'; '.join(planner.skipped)}")
        self.scales_epochs = all(job.cells[0].settings["model"].get("max_epochs") for job in self.default_jobs)
        self.budgets = self._list_budgets()
        self.id = compute_digest(
            [cell.id for job in self.default_jobs for cell in job.cells],
            [repr(space), self.metric, self.budgets, settings.parallel_trials, settings.sampler_seed],
        )
        self.study = optuna.create_study(
            direction="maximize" if self.sign > 0 else "minimize",
            sampler=TPESampler(seed=settings.sampler_seed, n_startup_trials=RANDOM_TRIAL_COUNT),
            pruner=SuccessiveHalvingPruner(min_resource=1, reduction_factor=REDUCTION_FACTOR),
        )
        self.trials: list[Trial] = []

    @property
    def best_trial(self) -> Trial | None:
        """The best completed trial. Of equal ones it is the earliest, so the defaults win a tie."""
        completed = [trial for trial in self.trials if trial.state == TrialState.COMPLETE]
        return max(completed, key=lambda trial: self.sign * trial.values[-1], default=None)

    def run_trials(self) -> Generator[list[Job], dict[str, Cell]]:
        """Yield the jobs of each stage of each batch of trials, and receive their finished cells by ID.

        Results reach Optuna in the order of the trials, so the number of workers does not affect the search.
        """
        while remaining_count := self.settings.trials - len(self.trials):
            running = [self._sample_trial() for _ in range(min(self.settings.parallel_trials, remaining_count))]
            for budget in self.budgets:
                jobs_by_trial = {trial: self._plan_stage(trial, budget) for trial in running}
                finished = yield [job for jobs in jobs_by_trial.values() for job in jobs]
                for trial, jobs in jobs_by_trial.items():
                    self._finish_stage(trial, budget, [finished[cell.id] for job in jobs for cell in job.cells])
                running = [trial for trial in running if trial.state == TrialState.RUNNING]

    def apply_params(self, params: dict[str, Any]) -> Variant:
        """Return the model with these settings."""
        settings = deepcopy(self.model.settings)
        for key, value in params.items():
            assign_setting(settings, key, value, "model")
        return replace(self.model, settings=settings)

    def _list_budgets(self) -> list[int]:
        """A partial stage needs at least one epoch or entity of its own."""
        if self.scales_epochs:
            unit_count = min(job.cells[0].settings["model"]["max_epochs"] for job in self.default_jobs)
        else:
            unit_count = max(len(dataset.entity_names) for dataset in self.datasets)
        can_prune = self.settings.prune and unit_count >= FULL_BUDGET
        return list(STAGE_BUDGETS) if can_prune else [FULL_BUDGET]

    def _sample_trial(self) -> Trial:
        if self.trials:
            handle = self.study.ask(self.space)
            params = {key: _round_sample(value, self.space[key]) for key, value in handle.params.items()}
        else:
            defaults = select_defaults(self.space, self.model.settings)
            self.study.enqueue_trial(defaults)
            handle, params = self.study.ask({key: self.space[key] for key in defaults}), {}
        self.trials.append(Trial(handle, params))
        return self.trials[-1]

    def _plan_stage(self, trial: Trial, budget: int) -> list[Job]:
        """Settings that the model rejects fail their trial."""
        if trial.has_converged:
            return []
        try:
            jobs = [job for dataset in self.datasets for job in self._plan_dataset(trial.params, dataset, budget)]
        except InputError as error:
            trial.error = str(error)
            return []
        stage = f", stage {self.budgets.index(budget) + 1} of {len(self.budgets)}" if self.budgets[1:] else ""
        return [replace(job, note=f"(trial {trial.number}{stage})") for job in jobs]

    def _plan_dataset(self, params: dict[str, Any], dataset: PlannedDataset, budget: int) -> list[Job]:
        divisor, model = FULL_BUDGET // budget, self.apply_params(params)
        if not self.scales_epochs:  # the subsets are nested, so a later stage finds the earlier fits in the cache
            return self.planner.plan_model(replace(dataset, entity_names=dataset.entity_names[::divisor]), model)
        epoch_count = resolve_settings(dataset.references | {"model": model.settings})["model"]["max_epochs"]
        return self.planner.plan_model(dataset, self.apply_params(params | {"max_epochs": -(-epoch_count // divisor)}))

    def _finish_stage(self, trial: Trial, budget: int, cells: list[Cell]) -> None:
        trial.cells += cells
        trial.error = trial.error or next((cell.error for cell in cells if cell.error), "")
        if trial.error:
            self._end_trial(trial, TrialState.FAIL)
            return
        value = trial.values[-1] if trial.has_converged else self._compute_objective(cells)
        trial.has_converged = trial.has_converged or (self.scales_epochs and all(map(self._has_stopped_early, cells)))
        if value is None:
            if budget < FULL_BUDGET and not self.scales_epochs:  # other entities can define the metric
                return
            reason = next(filter(None, (cell.missing.get(self.metric) for cell in cells)), "the model reports none")
            raise InputError(
                f"{self.metric} is undefined for model={self.model.name} with tune.objective={self.settings.objective}"
                f" ({reason}); choose another metric or objective"
            )
        trial.values.append(value)
        trial.handle.report(value, budget)
        if budget == FULL_BUDGET:
            self._end_trial(trial, TrialState.COMPLETE)
        elif trial.handle.should_prune() and trial.number:  # the defaults always complete, for comparison
            self._end_trial(trial, TrialState.PRUNED)

    def _end_trial(self, trial: Trial, state: TrialState) -> None:
        trial.state = state
        self.study.tell(trial.handle, trial.values[-1] if state == TrialState.COMPLETE else None, state)

    def _compute_objective(self, cells: list[Cell]) -> float | None:
        if any(self.metric not in cell.metrics for cell in cells):
            return None
        by_dataset = group_by(cells, lambda cell: cell.data["fingerprint"]).values()
        return fmean(fmean(cell.metrics[self.metric] for cell in dataset_cells) for dataset_cells in by_dataset)

    def _has_stopped_early(self, cell: Cell) -> bool:
        entities = (self.results.load_fit(cell.fit) or {"entities": {}})["entities"].values()
        epoch_counts = [len(losses) for entity in entities for losses in entity["losses"]]
        return bool(epoch_counts) and max(epoch_counts) < cell.settings["model"]["max_epochs"]


def _round_sample(value: Any, distribution: Any) -> Any:
    """Round a float, so that the tuned config is readable and holds exactly the value that was evaluated."""
    if not isinstance(distribution, FloatDistribution):
        return value
    rounded = float(f"{value:.{SIGNIFICANT_DIGITS}g}")
    return rounded if distribution.low <= rounded <= distribution.high else value
