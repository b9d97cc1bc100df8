"""Process-wide concerns: logging, process trees, and reliable handling of SIGINT."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

INTERRUPT_MESSAGE = "Interrupted. What has finished is saved, and the same command does the rest."
INTERRUPT_EXIT_CODE = 130
INTERRUPT_GRACE_S = 5


def enable_progress_logging() -> None:
    """Send the package's log messages of level INFO and above to stderr."""
    logger = logging.getLogger("benchmark")
    logger.handlers, logger.propagate, logger.disabled = [logging.StreamHandler()], False, False
    logger.setLevel(logging.INFO)


def list_descendants(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


def kill_processes(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def measure_memory_gb(pid: int) -> float:
    """Return the resident memory of a process and its descendants, less file-backed pages, which can be evicted."""
    total_bytes = 0
    with suppress(psutil.Error):
        for process in psutil.Process(pid), *list_descendants(pid):
            memory = process.memory_info()
            total_bytes += memory.rss - getattr(memory, "shared", 0)
    return total_bytes / 1e9


@contextmanager
def handle_interrupts() -> Iterator[None]:
    """Exit with code 130 after SIGINT, even if the KeyboardInterrupt is swallowed or replaced by another exception.

    Python discards an exception that is raised in a finalizer or a ctypes callback, which numba's compiler runs often.
    """
    timer = threading.Timer(INTERRUPT_GRACE_S, _stop_immediately)
    timer.daemon = True

    def handle_signal(*_: Any) -> None:
        if timer.ident is None:
            timer.start()
        raise KeyboardInterrupt

    def handle_unraisable(unraisable: Any) -> None:
        if issubclass(unraisable.exc_type, KeyboardInterrupt):
            _stop_immediately()
        previous_hook(unraisable)

    previous_handler, previous_hook = signal.signal(signal.SIGINT, handle_signal), sys.unraisablehook
    sys.unraisablehook = handle_unraisable
    try:
        yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous_handler)
        sys.unraisablehook = previous_hook
        if timer.ident is not None or isinstance(sys.exception(), KeyboardInterrupt):
            print(INTERRUPT_MESSAGE, file=sys.stderr)
            sys.exit(INTERRUPT_EXIT_CODE)


def _stop_immediately() -> None:
    """All writes are atomic, so skipping the clean-up loses no result."""
    kill_processes(list_descendants(os.getpid()))
    os.write(2, f"{INTERRUPT_MESSAGE}\n".encode())
    os._exit(INTERRUPT_EXIT_CODE)
