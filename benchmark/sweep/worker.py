"""A worker process that runs jobs, and its supervision by the parent."""

import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from typing import Any

import loky
import psutil
from loky.backend.process import LokyProcess
from numba.core import event

from benchmark.core.exceptions import WorkerError
from benchmark.sweep.job import Job, JobOutput, RunContext, run_job
from benchmark.sweep.processes import enable_progress_logging, kill_processes, list_descendants, measure_memory_gb

POLL_INTERVAL_S = 0.05
SHUTDOWN_TIMEOUT_S = 5
THREAD_VARIABLES = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"


@dataclass(frozen=True)
class Limits:
    """The limits for one fit; None means no limit."""

    fit_timeout_s: float | None = None
    fit_memory_gb: float | None = None


class MemoryLimitError(WorkerError):
    """A worker that was stopped at `fit_memory_gb`."""


def count_threads(process_count: int) -> int:
    """Return each process's share of the cores, or OMP_NUM_THREADS if the user has set it to a number."""
    setting = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(setting) if setting.isdecimal() else loky.cpu_count() // process_count)


def make_thread_environment(thread_count: int, numba_thread_count: int | None = None) -> dict[str, str]:
    """Return the variables that size the libraries' thread pools. A value that the user has set is kept."""
    counts = dict.fromkeys(THREAD_VARIABLES, thread_count) | {"NUMBA_NUM_THREADS": numba_thread_count or thread_count}
    return {name: os.environ.get(name, str(count)) for name, count in counts.items()}


class Worker:
    """The parent's handle on one process, which is reused for successive jobs."""

    def __init__(self, limits: Limits, thread_environment: dict[str, str]) -> None:
        self.limits, self.job_count = limits, 0
        self.connection, child_connection = Pipe()
        # PYTHONSAFEPATH keeps modules in the working directory from shadowing those that start the process.
        environment = thread_environment | {"PYTHONSAFEPATH": "1"}
        self.process = LokyProcess(target=_serve_jobs, args=(child_connection, os.getpid()), env=environment)
        self.process.start()
        child_connection.close()

    def run(self, job: Job, context: RunContext, cancelled: threading.Event) -> Iterator[JobOutput]:
        """Yield each output as it arrives. Raises WorkerError if the process ends or exceeds a limit."""
        self.job_count += 1
        remaining_s, compile_depth, checked_at = math.inf, 0, time.monotonic()
        with suppress(OSError):  # a dead process is reported below
            self.connection.send((job, context))
        while not cancelled.is_set():
            kind, value = self._receive_message()
            previous_check, checked_at = checked_at, time.monotonic()
            remaining_s -= 0 if compile_depth else checked_at - previous_check
            match kind:
                case "output":
                    yield value
                case "start_timer":
                    remaining_s = value * (self.limits.fit_timeout_s or math.inf)
                case "compile":
                    compile_depth += value
                case "done":
                    return
            if remaining_s < 0:
                raise WorkerError(f"the fit exceeded fit_timeout_s={self.limits.fit_timeout_s:g}, and was stopped")
            if (
                self.limits.fit_memory_gb
                and (used_gb := measure_memory_gb(self.process.pid)) > self.limits.fit_memory_gb
            ):
                raise MemoryLimitError(
                    f"the fit exceeded fit_memory_gb={self.limits.fit_memory_gb:g} with {used_gb:.2f} GB"
                )

    def stop_process(self, timeout_s: float = SHUTDOWN_TIMEOUT_S) -> None:
        """Let the process exit for `timeout_s` seconds, then kill it and every process that it started."""
        descendants = list_descendants(self.process.pid)
        self.connection.close()
        self.process.join(timeout_s)
        if self.process.exitcode is None:
            descendants.append(psutil.Process(self.process.pid))
        kill_processes(descendants)
        self.process.join()

    def _receive_message(self) -> tuple[str, Any]:
        """Return the next message, or ("idle", None) after one poll interval."""
        exit_code = self.process.exitcode
        try:
            if self.connection.poll(POLL_INTERVAL_S):
                return self.connection.recv()
        except (EOFError, OSError):
            time.sleep(POLL_INTERVAL_S)  # the exit code follows
        if exit_code is None:
            return "idle", None
        raise WorkerError(_describe_exit(exit_code))


def _describe_exit(exit_code: int) -> str:
    if exit_code >= 0:
        return f"the worker process exited with code {exit_code} before the fit ended"
    advice = ", as when the system runs out of memory; try a lower num_workers" if exit_code == -9 else ""
    return f"the worker process was killed by signal {-exit_code} ({signal.strsignal(-exit_code)}){advice}"


class _CompileListener(event.Listener):
    """Reports numba's compilations, which happen once per installation and do not count towards a timeout."""

    def __init__(self, send_message: Callable[[str, Any], None]) -> None:
        self.send_message = send_message

    def on_start(self, _: event.Event) -> None:
        self.send_message("compile", 1)

    def on_end(self, _: event.Event) -> None:
        self.send_message("compile", -1)


def _serve_jobs(connection: Any, parent_pid: int) -> None:
    """The worker process's main function. It returns when the parent closes `connection`."""
    signal.signal(signal.SIGINT, lambda *_: None)  # the parent handles Ctrl-C
    threading.Thread(target=_watch_parent, args=[parent_pid], daemon=True).start()
    enable_progress_logging()
    send_lock = threading.Lock()

    def send_message(kind: str, value: Any = None) -> None:
        with send_lock, suppress(OSError):
            connection.send((kind, value))

    event.register("numba:compile", _CompileListener(send_message))
    while True:
        try:
            job, context = connection.recv()
        except (EOFError, OSError):
            return
        for output in run_job(job, context, lambda fit_count: send_message("start_timer", fit_count)):
            send_message("output", output)
        sys.stdout.flush()
        send_message("done")


def _watch_parent(parent_pid: int) -> None:
    """Exit, with all descendants, when the parent process ends."""
    while os.getppid() == parent_pid:
        time.sleep(0.2)
    kill_processes(list_descendants(os.getpid()))
    os._exit(1)
