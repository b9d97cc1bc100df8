"""A result stays valid exactly until what computes it changes."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from benchmark.results.cells import ResultStore
from benchmark.results.identity import drop_superseded
from tests.helpers import ROOT_DIRECTORY, list_mlflow_runs, make_cell

MODEL = """
from benchmark import Model
from edited_helper import transform

class Mine(Model):
    def __init__(self, gain):
        self.gain = gain

    def fit(self, data, seed):
        pass

    def errors(self, values):
        return self.gain * transform(values)
"""
# What scripts/versions.py does once the pinned outputs match.
RECORD_SOURCE = """
import json, versions
versions.MANIFEST_PATH.write_text(json.dumps(versions.build_manifest([])))
"""
GRID = "model=mine,range_check,raw_signal", "dataset.train_rows=200", "dataset.test_rows=200"


@pytest.fixture
def checkout(tmp_path, copy_empty_store):
    copy_empty_store(tmp_path / "out")
    for name in "benchmark", "conf", "scripts":
        shutil.copytree(ROOT_DIRECTORY / name, tmp_path / name)  # with numba's caches
    (tmp_path / "conf/model/mine.yaml").write_text("_target_: edited_model.Mine\ngain: 1.0\n")
    (tmp_path / "edited_model.py").write_text(MODEL)
    (tmp_path / "helpers").mkdir()
    (tmp_path / "helpers/edited_helper.py").write_text("def transform(values):\n    return abs(values - 0.5)\n")
    return tmp_path


def run_python(checkout, *arguments):
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(str(checkout / name) for name in ("", "helpers", "scripts"))
    }
    process = subprocess.run(
        [sys.executable, *arguments], cwd=checkout, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stderr


def run_sweep_in_checkout(checkout, *settings):
    return run_python(checkout, "-m", "benchmark", "results_dir=out", "report=false", "num_workers=0", *GRID, *settings)


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_only_an_edit_that_can_change_a_result_refits_and_no_table_mixes_versions(checkout, sweep, monkeypatch):
    """After the first sweep, each is a new process on an edited copy of the package."""
    (checkout / "user/model").mkdir(parents=True)
    shutil.copy(checkout / "conf/model/mine.yaml", checkout / "user/model")
    for name in "user", "helpers":
        monkeypatch.syspath_prepend(checkout / name)
    shutil.copy(checkout / "edited_model.py", checkout / "user")
    sweep(*GRID, "seed=0,1", "model.gain=1,2", flags=["--config-dir", checkout / "user"])

    (checkout / "conf/model/mine.yaml").rename(checkout / "mine.yaml")
    (checkout / "benchmark/models/range_check.py").rename(checkout / "benchmark/models/limits.py")
    replace_text(
        checkout / "benchmark/models/limits.py",
        "    deterministic = True\n",
        "    deterministic = True\n    margin: float = 0\n",
    )
    replace_text(checkout / "conf/model/range_check.yaml", "range_check.RangeCheck", "limits.RangeCheck\nmargin: 0")
    replace_text(checkout / "benchmark/models/base.py", "_select_columns", "_pick_columns")
    run_python(checkout, "-c", RECORD_SOURCE)
    (checkout / "mine.yaml").rename(checkout / "conf/model/mine.yaml")
    replace_text(checkout / "edited_model.py", "class Mine", "# A comment is no change.\nclass Mine")
    assert "of which 0 are still to run" in run_sweep_in_checkout(
        checkout, "seed=0,1", "model.gain=1,2", "dry_run=true"
    )

    replace_text(checkout / "helpers/edited_helper.py", "abs(values - 0.5)", "values")
    replace_text(checkout / "benchmark/models/limits.py", "fitted.max(0)", "fitted.mean(0)")
    assert re.findall(r"\[\d/\d\] synthetic (\w+) seed", run_sweep_in_checkout(checkout)) == ["mine", "range_check"]
    expected = [("mine", "0"), ("range_check", "0"), ("raw_signal", "0"), ("raw_signal", "1")]
    current_cells = drop_superseded(ResultStore(checkout / "out").load_cells())
    assert sorted((cell.names["model"], str(cell.seed)) for cell in current_cells) == expected
    assert (
        sorted((run.data.params["model"], run.data.params["seed"]) for run in list_mlflow_runs(checkout / "out"))
        == expected
    )
    assert len(ResultStore(checkout / "out").load_cells()) == 8


def test_the_version_that_ran_last_supersedes_the_others_across_options_of_one_class():
    old = make_cell(model="small", versions={"Mine": "a", "evaluation": "1"}, finished=1)
    new = make_cell(model="large", versions={"Mine": "b", "evaluation": "1"}, finished=3)
    other = make_cell(model="pca", versions={"model/pca": "1", "evaluation": "1"}, finished=2)
    assert drop_superseded([old, new, other]) == [new, other]


def test_undoing_an_edit_brings_back_the_cells_that_a_sweep_reuses(sweep, results):
    sweep("seed=0,1")
    edited = max(results.load_cells(), key=lambda cell: cell.seed)
    edited.versions, edited.code, edited.finished = (
        edited.versions | {"model/pca": "1+edit"},
        "other",
        edited.finished + 1e-3,
    )
    results.save(edited)
    assert "of which 0 are still to run" in sweep("seed=0")
    assert [cell.seed for cell in drop_superseded(results.load_cells())] == [0]


def test_a_worker_with_other_code_than_the_plan_fails_its_cells(sweep, monkeypatch):
    monkeypatch.setattr("benchmark.results.inputs.get_current_versions", lambda *_: {"model/pca": "1+edit"})
    assert "the code differs from the version that this cell was planned with" in sweep(code=1)
