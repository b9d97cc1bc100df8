"""Time load_results, the report and its page on 4,800 simulated cells: python scripts/speed/report.py [DIRECTORY]

Each step runs in a new process, so its time includes Python's start and all imports. The cells have no cached errors,
so the report computes no timeline.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from benchmark.results.baselines import load_published_cells
from benchmark.results.cells import ResultStore
from benchmark.storage.fingerprint import compute_digest

DATASETS = "skab", "msl", "smap", "smd"
MODEL_COUNT, SEED_COUNT = 20, 5
SCORINGS, THRESHOLDS = ("gauss_c", "gauss_s", "gauss_d", "gauss_d_k"), ("top_k", "auto", "tail_p_best")


def write_simulated_cells(directory: Path) -> None:
    """Copy the published cells of PCA, which have the real datasets' entities, with random metrics."""
    rng, store = np.random.default_rng(0), ResultStore(directory)
    for dataset in DATASETS:
        cells = [cell for cell in load_published_cells(f"default-{dataset}", "own") if cell.names["model"] == "pca"]
        templates = {(cell.names["scoring"], cell.names["threshold"]): cell for cell in cells}
        for model, scoring, threshold, seed in product(range(MODEL_COUNT), SCORINGS, THRESHOLDS, range(SEED_COUNT)):
            template = templates[scoring, threshold]
            names, entity_count = template.names | {"model": f"model_{model}"}, len(template.data["entities"])
            values = {name: rng.beta(2 + model / 5, 4, entity_count).tolist() for name in template.per_entity}
            metrics = {name: float(np.mean(values[name])) for name in template.metrics} | {"fit_s": 1.0 + model}
            identity = {"id": compute_digest(names, seed), "names": names, "seed": seed, "deterministic": False}
            store.save(replace(template, **identity, metrics=metrics, per_entity=values))


def time_command(label: str, *arguments: str) -> None:
    start, cpu_start = time.perf_counter(), sum(psutil.Process().cpu_times()[2:4])
    subprocess.run([sys.executable, *arguments], check=True)
    cpu_s = sum(psutil.Process().cpu_times()[2:4]) - cpu_start
    print(f"{label}: {time.perf_counter() - start:.2f} s ({cpu_s:.2f} s of CPU)", flush=True)


def time_page(path: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(path.as_uri())
        page.wait_for_selector(".js-plotly-plot .point")
        tables_ms, chart_ms = page.evaluate(
            "[performance.getEntriesByName('tables painted')[0].startTime, performance.now()]"
        )
        size = f"{path.stat().st_size / 1e6:.1f} MB"
        print(f"page of {size}: summary shown after {tables_ms / 1e3:.2f} s, its chart after {chart_ms / 1e3:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(sys.argv[1] if sys.argv[1:] else temporary_directory).resolve()
        write_simulated_cells(directory)
        for per_entity in False, True:
            code = (
                "import sys, time; from benchmark import load_results; start = time.perf_counter(); "
                f"frame = load_results(sys.argv[1], {per_entity}); "
                "print(f'{len(frame)} rows; the call alone: {time.perf_counter() - start:.2f} s')"
            )
            time_command(f"load_results(per_entity={per_entity})", "-c", code, str(directory))
        time_command("benchmark report", "-m", "benchmark", "report", f"results_dir={directory}", "mlflow=false")
        time_page(directory / "report" / "index.html")
