"""A job: fit one model on one dataset, and evaluate every cell that shares those fits."""

__lazy_modules__ = ["torch", "benchmark.training.devices"]

import logging
import platform
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import torch

from benchmark.core.entity import Entity
from benchmark.core.exceptions import DivergedError, InputError, WorkerError, describe_memory_error
from benchmark.metrics.columns import MetricColumns, average_columns
from benchmark.pipeline.chance import compute_chance_metrics
from benchmark.pipeline.components import build_component
from benchmark.pipeline.context import count_context_rows
from benchmark.pipeline.evaluation import DatasetEvaluator, Result
from benchmark.pipeline.fitting import Fit
from benchmark.pipeline.spec import RunSpec
from benchmark.results.cells import Cell, ResultStore, Settings
from benchmark.results.inputs import load_cell_entities, require_current_code
from benchmark.storage.cache import Cache
from benchmark.storage.fingerprint import compute_digest
from benchmark.training.devices import select_device

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunContext:
    """The directories and the device with which jobs run."""

    data_dir: Path
    results: ResultStore
    cache: Cache
    device: str
    gpu_index: int | None = None  # the GPU that device=auto and device=cuda mean for this worker
    torch_thread_count: int | None = None


@dataclass(frozen=True)
class JobOutput:
    """The cells of one fit, and its record."""

    cells: list[Cell]
    record: dict[str, Any] | None = None

    def save(self, results: ResultStore) -> None:
        if self.record:
            results.save_fit(self.cells[0].fit, self.record)
        for cell in self.cells:
            results.save(cell)


@dataclass(frozen=True, eq=False)
class Job:
    """The cells of one model on one dataset, for one seed or for seeds that train together."""

    cells: list[Cell]
    supports_gpu: bool = False
    data_gb: float = 0  # the dataset's size as float32
    work_per_fit: float = 0  # roughly proportional to a fit's duration, among the jobs of one model
    user_metrics: dict[str, Settings] = field(default_factory=dict)
    position: str = ""  # in the sweep, such as "3/24"
    note: str = ""  # appended to the title
    is_retry: bool = False

    @property
    def seeds(self) -> list[int]:
        return sorted({cell.seed for cell in self.cells})

    @property
    def model_name(self) -> str:
        return self.cells[0].names["model"]

    @cached_property
    def fit_count(self) -> int:
        return len({cell.fit for cell in self.cells})

    @property
    def work(self) -> float:
        return self.work_per_fit * self.fit_count

    @property
    def title(self) -> str:
        dataset, seeds = self.cells[0].names["dataset"], ",".join(map(str, self.seeds))
        return f"[{self.position}] {dataset} {self.model_name} seed={seeds} {self.note}".rstrip()

    def with_position(self, number: int, job_count: int) -> Self:
        return replace(self, position=f"{number}/{job_count}")

    def split_by_fit(self) -> list[Self]:
        return [replace(self, cells=list(cells)) for _, cells in groupby(self.cells, lambda cell: cell.fit)]

    def exclude_cells(self, cells: Iterable[Cell]) -> Self:
        excluded_ids = {cell.id for cell in cells}
        return replace(self, cells=[cell for cell in self.cells if cell.id not in excluded_ids])

    def make_failure(self, error: BaseException) -> JobOutput:
        return JobOutput([mark_failed(cell, error) for cell in self.cells])

    @contextmanager
    def log_duration(self) -> Iterator[None]:
        log.info("%s", self.title)
        started = time.perf_counter()
        yield
        if (seconds := time.perf_counter() - started) > 10:
            log.info("%s took %.0f s", self.title, seconds)


@cache
def get_library_versions() -> dict[str, str]:
    packages = ("benchmark", "torch", "numpy", "scipy", "scikit-learn", "numba")
    return {"python": platform.python_version(), **{name: version(name) for name in packages}}


def mark_failed(cell: Cell, error: BaseException) -> Cell:
    """Return `cell` with the error's message, followed by its traceback if the error is unexpected."""
    message = (
        str(error) if isinstance(error, InputError | DivergedError | WorkerError) else describe_memory_error(error)
    )
    summary = " ".join([repr(error) if message is None else message, *getattr(error, "__notes__", [])])
    details = "\n" + "".join(traceback.format_tb(error.__traceback__)) if message is None else ""
    return replace(
        cell, status="failed", error=summary + details, finished=time.time(), environment=get_library_versions()
    )


def assign_positions(jobs: Sequence[Job]) -> list[Job]:
    return [job.with_position(number, len(jobs)) for number, job in enumerate(jobs, 1)]


def run_in_process(jobs: Iterable[Job], context: RunContext) -> Iterator[JobOutput]:
    """Run `jobs` one after the other in this process, without limits."""
    for job in jobs:
        with job.log_duration():
            try:
                for output in run_job(job, context):
                    yield output
                    job = job.exclude_cells(output.cells)
            except SystemExit as error:
                yield job.make_failure(WorkerError(f"the fit called sys.exit({error.code!r})"))


def run_job(job: Job, context: RunContext, start_timer: Callable[[int], None] = lambda _: None) -> Iterator[JobOutput]:
    """Yield each fit's output, which is also saved, so that it outlives the parent process.

    `start_timer` receives the number of fits before they start, and 1 before each fit's evaluation.
    """
    first_cell, parts = job.cells[0], job.split_by_fit()
    try:
        require_current_code(first_cell)
        entities = load_cell_entities(first_cell, context.data_dir)
        spec = RunSpec.from_settings(
            first_cell.settings,
            device=_configure_torch(context) if job.supports_gpu else context.device,
            user_metrics={name: build_component(settings) for name, settings in job.user_metrics.items()},
        )
        chance = _load_chance_metrics(first_cell, entities, spec, context.cache)
        start_timer(len(parts))
        fits = spec.create_fitter(context.cache)(entities, job.seeds)
    except Exception as error:
        yield job.make_failure(error)
        return
    chance_means = {baseline: average_columns(columns) for baseline, columns in chance.items()}
    for part in parts:
        start_timer(1)
        seed_fits = fits[part.seeds[0]]
        if isinstance(seed_fits, Exception):
            yield part.make_failure(seed_fits)
            continue
        cells = _evaluate_cells(part.cells, DatasetEvaluator(spec, entities, seed_fits))
        evaluated = [replace(cell, chance=chance_means, chance_per_entity=chance) for cell in cells]
        output = JobOutput(evaluated, _build_fit_record(evaluated[0], entities, seed_fits))
        with suppress(OSError):  # a cluster node may lack the results directory; the parent saves the output too
            output.save(context.results)
        yield output
    context.cache.prune()


def _configure_torch(context: RunContext) -> str:
    """Set torch's thread count, and return the device for this worker."""
    if context.torch_thread_count:
        torch.set_num_threads(context.torch_thread_count)
    return select_device(context.device, context.gpu_index)


def _evaluate_cells(cells: list[Cell], evaluator: DatasetEvaluator) -> Iterator[Cell]:
    environment = get_library_versions() | {"device": ", ".join(sorted({fit.device for fit in evaluator.fits}))}
    results: dict[str, Result] = {}  # shared by the seeds of a deterministic model
    for cell in cells:
        pair = cell.settings["scoring"], cell.settings["threshold"]
        try:
            if (key := compute_digest(pair)) not in results:
                require_current_code(cell)
                results[key] = evaluator.evaluate_pair(*map(build_component, pair))
            yield replace(cell, status="done", finished=time.time(), environment=environment, **vars(results[key]))
        except Exception as error:
            yield mark_failed(cell, error)


def _load_chance_metrics(cell: Cell, entities: list[Entity], spec: RunSpec, cache: Cache) -> dict[str, MetricColumns]:
    context_rows = [count_context_rows(entity) for entity in entities]
    versions = {name: version for name, version in cell.versions.items() if name.startswith(("evaluation", "metrics/"))}
    key = compute_digest("chance by entity", cell.data["fingerprint"], context_rows, spec.vus_buffer, versions)
    if (metrics := cache.get_metadata(key)) is None:
        metrics = compute_chance_metrics(entities, spec)
        cache.put(key, {}, metrics)
    return metrics


def _build_fit_record(cell: Cell, entities: list[Entity], fits: list[Fit]) -> dict[str, Any]:
    details = {
        entity.name: {"fit_s": fit.fit_s, "channels": entity.notes, "losses": fit.losses, "cache_key": fit.cache_key}
        for entity, fit in zip(entities, fits)
    }
    return {"cell": cell.id, "entities": details}
