"""End-to-end timings of the command line."""

import os
import subprocess
import sys
import time
from argparse import Namespace
from pathlib import Path

from measuring import format_number

from benchmark.ranking.tables import Table

CELLS = 4800
GRID = [
    *("dataset.seed=range(8)", "dataset.train_rows=300", "dataset.test_rows=300", "seed=range(5)"),
    *("model.variance=range(0.05,1,0.1)", "scoring=error,gauss_s,gauss_d,gauss_d_k", "threshold=top_k,best_f,auto"),
]


def time_command(*arguments: str) -> tuple[float, float]:
    """Run `python -m ARGUMENTS`, and return its seconds and its peak memory in GB."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert not status, arguments
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def measure_sweep(arguments: Namespace) -> Table:
    results_directory = Path(arguments.work_directory, "grid")
    command = "benchmark", "-m", *GRID, f"results_dir={results_directory}", "report=false"
    timings = {
        "--help": time_command("benchmark", "--help"),
        "the quickstart": time_command(
            "benchmark", "-m", "experiment=quickstart", f"results_dir={results_directory}-quickstart"
        ),
        f"{CELLS:,} small cells, with their computation and MLflow": (first := time_command(*command)),
        "the same again": time_command(*command),
        "their report": time_command("benchmark.report", f"results_dir={results_directory}", "mlflow=false"),
    }
    assert len(list(results_directory.glob("cells/*"))) == CELLS
    size = (results_directory / "report" / "index.html").stat().st_size / 1e6
    note = f"That is {1000 * first[0] / CELLS:.0f} ms a cell, and a page of {size:.1f} MB."
    return Table(
        "Commands", ["", "s"], [[name, format_number(seconds)] for name, (seconds, _) in timings.items()], [note]
    )


def measure_simulator(arguments: Namespace) -> Table:
    data = f"data_dir={arguments.work_directory}"
    timings = {
        "simulate and write": time_command(
            "benchmark.data", "simulate", "path_sim_full", f"out={arguments.work_directory}/path"
        ),
        "load as dataset=path and run pca": time_command(
            "benchmark", "dataset=path", data, f"results_dir={arguments.work_directory}/path-runs", "report=false"
        ),
    }
    rows = [[name, format_number(seconds), f"{memory:.1f}"] for name, (seconds, memory) in timings.items()]
    return Table("The full-size PATH-like set", ["", "s", "peak GB"], rows)
