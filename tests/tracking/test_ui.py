"""What a sweep logs for comparison, and how MLflow's real UI shows it in a real browser."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from benchmark.results.baselines import load_published_cells
from benchmark.tracking.cell_runs import BASELINES_EXPERIMENT, build_sweep_record, sync_baselines
from benchmark.tracking.tracker import Tracker
from tests.helpers import find_free_port, list_mlflow_runs, wait_until

DATA = "dataset.train_rows=300", "dataset.test_rows=300"


def test_runs_have_distinct_names_their_fits_duration_and_the_id_of_each_sweep(sweep, results):
    def get_sweep_id(*arguments):
        return re.search(r"viewStateShareKey=(\w+)", sweep(*DATA, "model=kmeans", *arguments))[1]

    first_id = get_sweep_id("model.clusters=2")
    (first_run,) = list_mlflow_runs(results.directory)
    second_id = get_sweep_id("model.clusters=2,3")
    runs = {run.info.run_name: run for run in list_mlflow_runs(results.directory)}
    reused, added = (runs[f"synthetic kmeans (clusters={count}) gauss_d top_k seed=0"] for count in (2, 3))
    assert reused.info.run_id == first_run.info.run_id
    assert (reused.data.tags["sweeps"], added.data.tags["sweeps"]) == (f"{first_id} {second_id}", second_id)
    for run in reused, added:
        cell = results.load_cell(run.data.tags["cell"])
        assert run.info.end_time == int(cell.finished * 1000)
        assert run.info.end_time - run.info.start_time == round(cell.metrics["fit_s"] * 1000) > 0
    chance = {
        run.data.params["threshold"]: run.data for run in list_mlflow_runs(results.directory, BASELINES_EXPERIMENT)
    }
    assert {name: data.metrics for name, data in chance.items()} == {
        name: cell.chance[name] for name in ("always_on", "top_k")
    }


def test_published_baselines_are_logged_once_with_their_sweep(results, copy_empty_store):
    copy_empty_store(results.directory)
    cells, tracker = load_published_cells("paper-skab")[:2], Tracker(results.directory)
    tracker.add_sweep(record := build_sweep_record([], cells, [], "fc1"))
    for _ in range(2):
        sync_baselines(tracker, cells)
    runs = list_mlflow_runs(results.directory, BASELINES_EXPERIMENT)
    assert sorted(run.data.metrics["fc1"] for run in runs) == sorted(cell.metrics["fc1"] for cell in cells)
    assert {(run.data.tags["source"], run.data.tags["sweeps"]) for run in runs} == {("published", record.id)}


@contextmanager
def run_ui_command(command, directory):
    """Run the printed shell command on a free port. Yield its URL and its process."""

    def is_healthy():
        with suppress(OSError), urlopen(f"{url}/health"):
            return True

    port, path = find_free_port(), f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    url = f"http://127.0.0.1:{port}"
    options = {"shell": True, "cwd": directory, "env": os.environ | {"PATH": path}, "stdout": subprocess.DEVNULL}
    options["stderr"] = subprocess.DEVNULL
    with subprocess.Popen(f"{command} --port {port}", **options) as process:
        server = psutil.Process(process.pid)
        try:
            wait_until(is_healthy)
            yield url, server
        finally:
            for member in [*server.children(recursive=True), server]:
                member.kill()


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1900, "height": 620})
        page.set_default_timeout(60_000)
        # MLflow's assistant panel could make the server contact a language model.
        page.route(
            lambda url: not url.startswith("http://127.0.0.1") or "/assistant/" in url, lambda route: route.abort()
        )
        yield page
        browser.close()


def test_the_printed_link_opens_the_sweeps_runs_best_first(page, sweep, results, tmp_path, monkeypatch):
    sweep(*DATA, "model=raw_signal")
    output = sweep(*DATA, "model.variance=0.3,0.6,0.99", "metric=auprc")
    command, route = re.search(r"MLflow: (.*)\n +then open http://127.0.0.1:5000(\S+)", output).groups()
    runs = [*list_mlflow_runs(results.directory), *list_mlflow_runs(results.directory, BASELINES_EXPERIMENT)]
    expected = sorted(
        (run for run in runs if "raw_signal" not in run.info.run_name), key=lambda run: -run.data.metrics["auprc"]
    )
    with run_ui_command(command, tmp_path) as (url, server):
        page.goto(url + route)
        page.get_by_text("5 matching runs").wait_for()
        for index, run in enumerate(expected):
            row = page.locator(f'.ag-row[row-index="{index}"]')
            value = row.locator('[col-id="metrics.`auprc`"]').inner_text()
            assert float(value) == pytest.approx(run.data.metrics["auprc"], abs=1e-3)
            expect(page.get_by_role("link", name=run.info.run_name)).to_be_visible()
        assert page.locator('.ag-header-cell[col-id="attributes.`Run Name`"]').bounding_box()["width"] > 400
        page.screenshot(path=tmp_path / "mlflow.png")
        assert sum(process.memory_info().rss > 100e6 for process in [server, *server.children(recursive=True)]) <= 2

        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)  # a second results directory logs through the server
        output = sweep(*DATA, "seed=0,1", f"results_dir={tmp_path / 'other'}")
        assert f"MLflow runs: {url}/#/" in output and not (tmp_path / "other/mlflow.db").exists()
        assert len(list_mlflow_runs(None, uri=url)) == 6
