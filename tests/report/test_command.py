"""`benchmark report` on the results of real sweeps."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

import benchmark
from benchmark.report.figures import StyledFigure
from benchmark.report.timeline import Envelope
from tests.helpers import list_mlflow_runs

SMALL_DATASET = "dataset.train_rows=300", "dataset.test_rows=400", "dataset.channels=4"


@pytest.fixture(autouse=True)
def skip_rendering(monkeypatch):
    """Rendering is most of a report's time, and test_exports.py covers it."""
    monkeypatch.setattr(StyledFigure, "render_file", lambda figure, file_format: b"")


def read_page_data(directory, name):
    page = (directory / "report/index.html").read_text()
    return json.loads(re.search(f'<script id="{name}-data" type="application/json">(.*?)</script>', page)[1])


def test_directories_merge_and_any_cell_can_get_a_timeline(sweep, command, results, tmp_path):
    sweep("model=pca", "seed=0,1", *SMALL_DATASET)
    shutil.copytree(results.directory / "cache", tmp_path / "other/cache")
    shutil.copy(results.directory / "mlflow.db", tmp_path / "other")
    sweep("model=pca,raw_signal", f"results_dir={tmp_path / 'other'}", *SMALL_DATASET)
    rebuild = "report", f"results_dir={results.directory},{tmp_path / 'other'}"
    assert command(*rebuild, "metric=vus_pr")[0] == 0
    page = (results.directory / "report/index.html").read_text()
    assert "3 cells" in page and list(results.directory.glob("report/tables/models-with-gauss-d-vus-pr-*.tex"))
    run_counts = [len(list_mlflow_runs(results.directory, name)) for name in ("benchmark", "benchmark report")]
    assert run_counts == [3, 1]
    assert "and 3 match" in command(*rebuild, "timeline=true")[1]
    for name in "cache", "timelines":
        shutil.rmtree(tmp_path / "other" / name)
    assert command(*rebuild, "timeline=true", "model=raw_signal")[0] == 0
    assert len(list((tmp_path / "other/timelines").glob("*raw-signal*"))) == 2


def test_timeline_shows_the_scores_and_alarms_of_its_cell(sweep, results):
    sweep("model=pca", "report=true", *SMALL_DATASET)
    record = read_page_data(results.directory, "timeline")["records"][0]
    frame = benchmark.load_scores(results.directory, record["cell_id"], record["entity"])
    scores, shown = frame.score.replace(-np.inf, np.nan), Envelope(**record["score"]).decode_values()[:, 0]
    np.testing.assert_allclose(shown - record["score"]["offset"], scores - record["score"]["offset"], rtol=2**-8)
    for key, column in ("alarms", frame.alarm), ("events", frame.label):
        assert [row for start, stop in record[key] for row in range(start, stop)] == np.flatnonzero(column).tolist()
    totals = frame[frame.alarm].filter(like="score.").sum()
    assert [f"score.{name}" for name, _ in record["signals"]] == list(totals.nlargest(3).index)


def test_rebuild_keeps_the_options_and_needs_no_cache_for_its_timelines(sweep, command, results):
    sweep("report=true", "baselines=published", "metric=auroc", "dataset.entities=2", *SMALL_DATASET)
    timelines = read_page_data(results.directory, "timeline")
    shutil.rmtree(results.directory / "cache")
    rebuild = "report", f"results_dir={results.directory}", "mlflow=false"
    assert "As in the previous report: metric=auroc baselines=published" in command(*rebuild)[1]
    assert timelines["records"] and read_page_data(results.directory, "timeline") == timelines
    assert "No published baselines" in str(read_page_data(results.directory, "report"))
    assert command(*rebuild, "baselines=null", "entities=[*-1]")[0] == 0
    data = str(read_page_data(results.directory, "report"))
    assert "No published baselines" not in data and "restricted to 1 of" in data
    assert {record["entity"] for record in read_page_data(results.directory, "timeline")["records"]} == {"plant-1"}
    for argument, message in ("reference=uae", "matches no method"), ("entities=x", "matches no entity"):
        exit_code, output = command(*rebuild, argument)
        assert exit_code and message in output


def test_result_file_cannot_name_code_to_run(sweep, command, results, tmp_path):
    sweep("model=pca", *SMALL_DATASET)
    (cell,) = results.load_cells()
    shutil.rmtree(results.directory / "cache")
    model = {"_target_": "os.mkdir", "path": str(tmp_path / "created")}
    results.save(replace(cell, settings=cell.settings | {"model": model}))
    assert "untrusted _target_=os.mkdir" in command("report", f"results_dir={results.directory}", "timeline=true")[1]
    assert not (tmp_path / "created").exists()
