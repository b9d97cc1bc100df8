"""Run jobs through submitit, on Slurm or on this machine. Needs the `slurm` extra."""

import logging
import os
import subprocess
import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass, fields
from itertools import batched
from typing import Any

from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
from submitit import AutoExecutor
from submitit.core.utils import FailedJobError, UncompletedJobError
from submitit.helpers import Checkpointable

from benchmark.core.exceptions import InputError
from benchmark.sweep.job import Job, JobOutput, RunContext
from benchmark.sweep.processes import kill_processes, list_descendants
from benchmark.sweep.remote import RemoteTask, collect_saved_cells

log = logging.getLogger(__name__)

POLL_INTERVAL_S = 1


@dataclass(frozen=True)
class RequeueableTask(Checkpointable):
    """submitit requeues a `Checkpointable` whose job timed out or was preempted."""

    task: RemoteTask

    def __call__(self, job: Job) -> list[JobOutput]:
        return self.task(job)


def run_on_slurm(
    jobs: Sequence[Job], task: RemoteTask, settings: dict[str, Any], array_size: int
) -> Generator[JobOutput]:
    """If sbatch rejects an array, the accepted ones finish, and InputError is raised with no cell marked as failed."""
    executor, submitted, rejection = _create_executor("slurm", settings), dict[Any, Job](), None
    try:
        for array in batched(jobs, array_size):
            try:
                submitted.update(zip(executor.map_array(RequeueableTask(task), array), array))
            except (FailedJobError, RuntimeError, OSError) as error:
                rejection = (
                    f"Slurm rejected {len(jobs) - len(submitted)} of {len(jobs)} jobs, which did not run: {error}"
                )
                log.warning("Slurm rejected a job array; waiting for the %d jobs that it accepted", len(submitted))
                break
        while submitted:
            yield from _collect_finished(submitted, task.context)
    finally:
        if submitted:
            subprocess.run(["scancel", *sorted({handle.job_id.partition("_")[0] for handle in submitted})], check=False)
    if rejection:
        raise InputError(rejection)


def run_locally(
    jobs: Sequence[Job], task: RemoteTask, settings: dict[str, Any], worker_count: int
) -> Generator[JobOutput]:
    """submitit's local mode starts every job at once, so at most `worker_count` are submitted at a time."""
    executor, submitted, pending = _create_executor("local", settings), dict[Any, Job](), list(jobs)
    try:
        while pending or submitted:
            while pending and len(submitted) < worker_count:
                job = pending.pop(0)
                submitted[executor.submit(RequeueableTask(task), job)] = job
            yield from _collect_finished(submitted, task.context)
    finally:
        if submitted:
            kill_processes(list_descendants(os.getpid()))


def _create_executor(cluster: str, settings: dict[str, Any]) -> Any:
    """submitit expects each cluster-specific setting to be prefixed with the cluster type."""
    common_names = {field.name for field in fields(BaseQueueConf)}
    parameters = {name if name in common_names else f"{cluster}_{name}": value for name, value in settings.items()}
    constructor_names = parameters.keys() & {f"{cluster}_max_num_timeout", f"{cluster}_python"}
    arguments = {name: parameters.pop(name) for name in constructor_names}
    executor = AutoExecutor(parameters.pop("submitit_folder"), cluster, **arguments)
    executor.update_parameters(**parameters)
    return executor


def _collect_finished(submitted: dict[Any, Job], context: RunContext) -> Generator[JobOutput]:
    """Remove the submitit jobs that have ended from `submitted`, and yield their outputs."""
    finished = [handle for handle in submitted if handle.done()]
    for handle in finished:
        job = submitted.pop(handle)
        try:
            yield from handle.results()[0]
        except UncompletedJobError:
            cause = f"job {handle.job_id} ended in state {handle.state} with no result; see {handle.paths.stderr}"
            yield collect_saved_cells(job, context, cause)
    if not finished:
        time.sleep(POLL_INTERVAL_S)
