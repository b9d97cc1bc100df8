"""Choose where a sweep's jobs run, from `num_workers` and the configured Hydra launcher."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any, Literal, Self

import loky
from omegaconf import DictConfig, OmegaConf

from benchmark.core.exceptions import InputError
from benchmark.core.settings import validate_value
from benchmark.sweep.job import Job, JobOutput, RunContext, assign_positions, run_in_process
from benchmark.sweep.pool import WorkerPool, get_default_worker_count
from benchmark.sweep.remote import RemoteTask
from benchmark.sweep.settings import SweepSettings
from benchmark.sweep.worker import Limits, count_threads, make_thread_environment

type LauncherName = Literal["BasicLauncher", "JoblibLauncher", "LocalLauncher", "SlurmLauncher", "RayLauncher"]
# Returns a context that gives the outputs as they arrive, and stops the unfinished jobs on exit.
type JobStarter = Callable[[Sequence[Job]], AbstractContextManager[Iterator[JobOutput]]]


@dataclass(frozen=True)
class Launcher:
    """Where jobs run, and under which limits."""

    name: LauncherName  # of the Hydra launcher's class
    settings: dict[str, Any]
    worker_count: int | None  # None derives it from the machine, and 0 runs the jobs in this process
    limits: Limits
    slurm_array_size: int

    @classmethod
    def from_config(cls, config: DictConfig, sweep: SweepSettings) -> Self:
        """joblib's `n_jobs` means the same as `num_workers`, which takes precedence."""
        settings: Any = OmegaConf.to_container(config.hydra.launcher, resolve=True)
        name = validate_value("hydra.launcher._target_", settings.pop("_target_").rpartition(".")[2], LauncherName)
        worker_count, limits = sweep.num_workers, Limits(sweep.fit_timeout_s, sweep.fit_memory_gb)
        if worker_count is None and (n_jobs := settings.get("n_jobs", -1)) != -1:
            worker_count = n_jobs if n_jobs > 0 else max(1, loky.cpu_count() + 1 + n_jobs)
        if limits != Limits() and worker_count == 0:
            raise InputError("fit_timeout_s and fit_memory_gb cannot be enforced with num_workers=0")
        return cls(name, settings, worker_count, limits, sweep.slurm_array_size)

    @property
    def is_local(self) -> bool:
        return self.name in ("BasicLauncher", "JoblibLauncher") or self.worker_count == 0

    def start_jobs(self, jobs: Sequence[Job], context: RunContext) -> AbstractContextManager[Iterator[JobOutput]]:
        """Return a context that gives the outputs as they arrive, and stops the unfinished jobs on exit."""
        if not jobs or self.worker_count == 0:
            return nullcontext(run_in_process(assign_positions(jobs), context))
        if self.is_local:
            return WorkerPool(jobs, context, self.limits, self.worker_count).start_jobs(jobs)
        jobs, task = assign_positions(jobs), RemoteTask(context, self.limits)
        # These modules import the optional extras.
        if self.name == "RayLauncher":
            os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
            return closing(import_module("benchmark.sweep.ray_backend").run_on_ray(jobs, task, self.settings))
        backend = import_module("benchmark.sweep.submitit_backend")
        if self.name == "SlurmLauncher":
            return closing(backend.run_on_slurm(jobs, task, self.settings, self.slurm_array_size))
        worker_count = self.worker_count or min(len(jobs), get_default_worker_count(jobs, self.limits))
        os.environ.update(make_thread_environment(count_threads(worker_count)))
        return closing(backend.run_locally(jobs, task, self.settings, worker_count))

    @contextmanager
    def open_session(self, typical_jobs: Sequence[Job], context: RunContext) -> Iterator[JobStarter]:
        """Yield a function like `start_jobs` whose calls share the local workers, sized for `typical_jobs`."""
        if not typical_jobs or not self.is_local or self.worker_count == 0:
            yield partial(self.start_jobs, context=context)
            return
        with closing(WorkerPool(typical_jobs, context, self.limits, self.worker_count)) as pool:
            yield partial(pool.start_jobs, keep_workers=True)
