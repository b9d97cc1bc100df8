"""The order in which local workers take jobs."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain

from benchmark.sweep.job import Job


def split_batches(jobs: Iterable[Job], worker_count: int) -> list[Job]:
    """Halve the largest batches of seeds until each worker has a network job, or no batch is left."""
    jobs = list(jobs)
    while sum(job.supports_gpu for job in jobs) < worker_count:
        batches = [job for job in jobs if job.supports_gpu and job.fit_count > 1]
        if not batches:
            break
        largest = max(batches, key=lambda job: job.work)
        fits, index = [part.cells for part in largest.split_by_fit()], jobs.index(largest)
        halves = fits[: len(fits) // 2], fits[len(fits) // 2 :]
        jobs[index : index + 1] = [replace(largest, cells=list(chain(*half))) for half in halves]
    return jobs


class JobQueue:
    """Gives out the longest job first, so that a sweep does not end with one busy worker. Not thread-safe.

    A job's duration is estimated as its `work` times the rate measured on the finished jobs of the same model. Until
    a model has a rate, its jobs count as the longest: networks first, and larger data first.
    """

    def __init__(self, jobs: Iterable[Job], networks_last: bool = False) -> None:
        """`networks_last` suits networks that use more than their share of threads."""
        self.pending, self.networks_last = list(jobs), networks_last
        self.totals: dict[str, tuple[float, float]] = {}  # seconds and work, by model name

    def take_job(self, is_allowed: Callable[[Job], bool]) -> Job | None:
        """Remove and return the allowed job with the highest priority."""
        job = max(filter(is_allowed, self.pending), key=self._get_priority, default=None)
        if job:
            self.pending.remove(job)
        return job

    def record_duration(self, job: Job, duration_s: float) -> None:
        total_s, total_work = self.totals.get(job.model_name, (0, 0))
        self.totals[job.model_name] = total_s + duration_s, total_work + job.work

    def _get_priority(self, job: Job) -> tuple[bool, bool, float, bool, float]:
        total_s, total_work = self.totals.get(job.model_name, (0, 0))
        duration_s = job.work * total_s / total_work if total_work else math.inf
        is_deferred = self.networks_last and job.supports_gpu
        # A retry comes first, so that it gets the new process that replaces the failed one.
        return job.is_retry, not is_deferred, duration_s, job.supports_gpu, job.work
