"""Run jobs on this machine in supervised worker processes, so that a fit that crashes fails only its own cells."""

__lazy_modules__ = ["benchmark.training.devices"]

import logging
import queue
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import loky
import psutil

from benchmark.core.exceptions import WorkerError
from benchmark.sweep.job import Job, JobOutput, RunContext
from benchmark.sweep.schedule import JobQueue, split_batches
from benchmark.sweep.worker import (
    SHUTDOWN_TIMEOUT_S,
    Limits,
    MemoryLimitError,
    Worker,
    count_threads,
    make_thread_environment,
)
from benchmark.training.devices import count_gpus

log = logging.getLogger(__name__)

# A worker's peak memory is estimated as a constant plus a multiple of its dataset's float32 size.
BASE_MEMORY_GB, DATA_MEMORY_FACTOR = 1, 12
CGROUP_MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")


def get_default_worker_count(jobs: Sequence[Job], limits: Limits) -> int:
    """Return as many workers as the cores, the available memory and the number of fits allow, and at least one."""
    available_bytes = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # outside a container the file is absent, or holds "max"
        available_bytes = min(available_bytes, int(CGROUP_MEMORY_LIMIT.read_text()))
    worker_gb = limits.fit_memory_gb or BASE_MEMORY_GB + DATA_MEMORY_FACTOR * max(job.data_gb for job in jobs)
    return max(1, min(loky.cpu_count(), sum(job.fit_count for job in jobs), int(available_bytes / 1e9 / worker_gb)))


class WorkerPool:
    """One thread supervises each worker, so limits are enforced and jobs start while the caller logs results.

    If there are GPUs, each has one worker, and only those workers take the jobs that support a GPU. An explicit
    `worker_count` shares the GPUs among all workers instead.
    """

    def __init__(self, jobs: Sequence[Job], context: RunContext, limits: Limits, worker_count: int | None) -> None:
        """Size the pool and its thread counts for `jobs`. No process starts before `start_jobs`."""
        self.context, self.limits = context, limits
        self.gpu_count = _count_selected_gpus(context.device) if any(job.supports_gpu for job in jobs) else 0
        max_worker_count = worker_count or get_default_worker_count(jobs, limits)
        self.network_worker_count = self.gpu_count if self.gpu_count and not worker_count else max_worker_count
        jobs = split_batches(jobs, min(self.network_worker_count, max_worker_count))
        self.workers: list[Worker | None] = [None] * min(max_worker_count, len(jobs))
        self.thread_count = count_threads(len(self.workers))
        # Networks take most of a sweep's time, so when they are few and on the CPU they share all the cores.
        cpu_network_count = 0 if self.gpu_count else sum(job.supports_gpu for job in jobs)
        self.torch_thread_count = count_threads(min(len(self.workers), cpu_network_count or len(self.workers)))
        self.thread_environment = make_thread_environment(self.thread_count, self.torch_thread_count)
        self.queue = JobQueue([], networks_last=self.torch_thread_count > self.thread_count)
        self.lock, self.cancelled = threading.Lock(), threading.Event()
        self.outputs: queue.SimpleQueue[JobOutput | BaseException | None] = queue.SimpleQueue()
        self.started_count = 0

    @contextmanager
    def start_jobs(self, jobs: Sequence[Job], keep_workers: bool = False) -> Iterator[Iterator[JobOutput]]:
        """Yield an iterator over the outputs as they arrive. Leaving the block early stops every worker.

        With `keep_workers`, idle workers stay alive for the next call, until `close`.
        """
        self.queue.pending = split_batches(jobs, min(self.network_worker_count, len(self.workers)))
        self.started_count = 0
        self.cancelled.clear()
        threads = [
            threading.Thread(target=self._run_worker, args=[index, keep_workers]) for index in range(len(self.workers))
        ]
        try:
            for thread in threads:
                thread.start()
            yield self._iterate_outputs()
        finally:
            self.cancelled.set()
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join()

    def close(self) -> None:
        for index in range(len(self.workers)):
            self._stop_worker(index, SHUTDOWN_TIMEOUT_S)

    def _iterate_outputs(self) -> Iterator[JobOutput]:
        for _ in self.workers:  # each thread ends with None
            for output in iter(self.outputs.get, None):
                if isinstance(output, BaseException):
                    raise output
                yield output

    def _run_worker(self, index: int, keep_worker: bool) -> None:
        gpu_index = index % self.gpu_count if self.gpu_count else None
        context = replace(self.context, gpu_index=gpu_index, torch_thread_count=self.torch_thread_count)
        try:
            while job := self._take_job(index):
                self._run_job(index, job, context)
        except BaseException as error:
            self.outputs.put(error)
        finally:
            if self.cancelled.is_set() or not keep_worker:
                self._stop_worker(index, 0 if self.cancelled.is_set() else SHUTDOWN_TIMEOUT_S)
            self.outputs.put(None)

    def _run_job(self, index: int, job: Job, context: RunContext) -> None:
        worker = self.workers[index] = self.workers[index] or Worker(self.limits, self.thread_environment)
        remaining, started_at = job, time.monotonic()
        try:
            with job.log_duration():
                for output in worker.run(job, context, self.cancelled):
                    self.outputs.put(output)
                    remaining = remaining.exclude_cells(output.cells)
        except WorkerError as error:
            self._stop_worker(index, timeout_s=0)
            self._handle_failure(remaining, error, was_reused=worker.job_count > 1)
        with self.lock:
            self.queue.record_duration(job, time.monotonic() - started_at)

    def _take_job(self, index: int) -> Job | None:
        if self.cancelled.is_set():
            return None
        with self.lock:
            job = self.queue.take_job(lambda job: index < self.network_worker_count or not job.supports_gpu)
            self.started_count += bool(job)
            return job and job.with_position(self.started_count, self.started_count + len(self.queue.pending))

    def _stop_worker(self, index: int, timeout_s: float) -> None:
        if worker := self.workers[index]:
            self.workers[index] = None
            worker.stop_process(timeout_s)

    def _handle_failure(self, job: Job, error: WorkerError, was_reused: bool) -> None:
        """Fail the job's cells, unless the cause can lie in another fit: one of the same job, or an earlier one."""
        parts = job.split_by_fit()
        if len(parts) > 1 or (was_reused and isinstance(error, MemoryLimitError)):
            log.warning("%s: %s. Retrying each of its fits separately.", job.title, error)
            with self.lock:
                self.queue.pending[:0] = [replace(part, is_retry=True) for part in parts]
        elif parts:
            self.outputs.put(job.make_failure(error))


def _count_selected_gpus(device: str) -> int:
    if device == "cpu":
        return 0
    return 1 if device.startswith("cuda:") else count_gpus()
