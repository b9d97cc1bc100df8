"""Timers, subprocesses, and simulated inputs with the shapes of the real datasets."""

import multiprocessing
import os
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from omegaconf import OmegaConf

from benchmark.core.entity import Entity
from benchmark.datasets.synthetic import Synthetic
from benchmark.preprocessing.preprocessor import Preprocessor
from benchmark.sweep.configuration import compose_config

CPU_TIME_VARIABLE = "SPEED_CPU_TIME"  # an environment variable, so that subprocesses inherit it
PROCESS_CONTEXT = multiprocessing.get_context("forkserver")
PROCESS_CONTEXT.set_forkserver_preload(["torch._dynamo", "benchmark.models.uae", "benchmark.pipeline.evaluation"])


class Shape(NamedTuple):
    """The size of a dataset. The config of `dataset` supplies the window settings."""

    dataset: str
    entities: int
    channels: int
    train_rows: int
    test_rows: int
    scored: tuple[int, ...] = ()

    def simulate_entities(self) -> list[Entity]:
        sizes = {key: getattr(self, key) for key in ("entities", "channels", "train_rows", "test_rows")}
        entities = Synthetic(**sizes, events=min(35 // self.entities, self.test_rows // 100)).read_entities(Path())
        preprocess = Preprocessor(hold_out_validation=False, context_rows=0)
        return [preprocess(replace(entity, scored=self.scored)) for entity in entities]

    def load_settings(self, group: str, name: str) -> Any:
        return OmegaConf.to_object(compose_config([f"dataset={self.dataset}", f"{group}={name}"])[group])


SKAB = Shape("skab", 1, 8, 9401, 35_600)
MSL = Shape("msl", 27, 55, 2160, 2730, (0,))
SWAT = Shape("swat", 1, 51, 495_000, 414_569)
SMD = Shape("smd", 28, 38, 25_300, 25_300)
WADI = Shape("wadi", 1, 123, 1_209_601, 172_801)


def get_thread_count() -> int:
    """Return the number of usable cores, or 1 if CPU time is measured."""
    return 1 if CPU_TIME_VARIABLE in os.environ else len(os.sched_getaffinity(0))


def time_call(function: Callable[[], Any], repeats: int = 1) -> float:
    """Return the seconds of the fastest of `repeats` calls."""
    clock, durations = time.process_time if CPU_TIME_VARIABLE in os.environ else time.perf_counter, []
    for _ in range(repeats):
        started_at = clock()
        function()
        durations.append(clock() - started_at)
    return min(durations)


def run_in_subprocess(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """Return the result of a call in a new process, and that process's peak memory in GB."""
    with ProcessPoolExecutor(1, PROCESS_CONTEXT) as pool:
        return pool.submit(_call_and_get_peak, function, *arguments).result()


def _call_and_get_peak(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    return function(*arguments), get_peak_gb()


def get_peak_gb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def format_number(value: float, unit: str = "") -> str:
    return (f"{value:,.0f}" if value >= 100 else f"{value:.3g}") + unit
