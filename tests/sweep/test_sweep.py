import csv
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from benchmark.datasets.loading import load
from benchmark.datasets.nasa import Smap
from benchmark.pipeline.evaluation import DatasetEvaluator
from benchmark.pipeline.spec import RunSpec
from benchmark.thresholds.labelled import BestF
from tests.helpers import REFERENCE_DIRECTORY, list_mlflow_runs, load_settings

TINY = ["dataset.train_rows=300", "dataset.test_rows=300", "dataset.channels=3", "train.max_epochs=2"]
MODEL = """
from benchmark.models.base import Model

class Mine(Model):
    def __init__(self, gain):
        self.gain = gain

    def fit(self, data, seed):
        if seed == 13:
            raise RuntimeError("unlucky seed")

    def errors(self, values):
        return self.gain * abs(values - 0.5)
"""


@pytest.fixture
def user_model(tmp_path, monkeypatch):
    (tmp_path / "mine/model").mkdir(parents=True)
    (tmp_path / "mine/model/mine.yaml").write_text("_target_: my_model.Mine\ngain: 1.0\n")
    (tmp_path / "my_model.py").write_text(MODEL)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "my_model", raising=False)
    return ["--config-dir", tmp_path / "mine"]


def test_a_sweep_is_logged_once_and_only_does_what_is_missing(sweep, results):
    grid = [*TINY, "scoring=glob([error,gauss_d*],exclude=*causal)", "threshold=top_k,tail_p", "seed=range(2)"]
    output = sweep(*grid, "model=pca,uae")
    assert re.search(r"Skipped \d+ cells: .*tail.p", output) and "chance: always on" in output
    assert re.search(r"uae † +0\.\d+ ± 0\.\d+", output) and "Friedman" in output
    runs = list_mlflow_runs(results.directory)
    assert len(runs) == 20 and len({run.data.tags["fit"] for run in runs}) == 3
    assert sum("loss/validation" in run.data.metrics for run in runs) == 2
    run = next(run for run in runs if run.info.run_name == "synthetic uae gauss_d_k top_k seed=1")
    expected = {"model": "uae", "seed": "1", "protocol": "default", "model.max_epochs": "2", "scoring.window": "1000"}
    assert expected.items() <= run.data.params.items() and run.inputs.dataset_inputs[0].dataset.name == "synthetic"
    assert {"uses_test_labels": "True", "lookahead_steps": "3", "device": "cpu"}.items() <= run.data.tags.items()
    assert run.data.metrics["vus_pr"] == results.load_cell(run.data.tags["cell"]).metrics["vus_pr"]

    assert "of which 0 are still to run" in sweep(*grid, "model=pca,uae")
    assert re.findall(r"\[\d/\d\] synthetic (\w+) seed=0,1\n", sweep(*grid, "model=pca,uae,raw_signal")) == [
        "raw_signal"
    ]
    assert {run.info.run_id for run in runs} < {run.info.run_id for run in list_mlflow_runs(results.directory)}
    assert len(list_mlflow_runs(results.directory)) == 30

    assert re.search(r"total +2 +0 +2 +1 +1\s", sweep(*TINY, "model=uae", "threshold=auto", "seed=1,2", "dry_run=true"))
    sweep(*TINY, "model=uae", "threshold=auto", "seed=1")
    assert len({cell.metrics["fit_s"] for cell in results.load_cells() if cell.title.startswith("synthetic uae")}) <= 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["model=pca,uea"], "fc_ae, gdn"),
        (["model=uea"], "uae"),
        (["modle=pca,uae"], "choose from seed"),
        (["+typo=1"], "choose from seed"),
        (["model=pca,uae", "model.rate=1"], "the settings are: variance, window"),
        (["model=uae", "model.lr=fast"], "model.lr must be a number"),
        (["model=uae", "model.batch_size=0"], "batch_size=0 is invalid"),
        (["scoring=glob(nothing*)"], "error, gauss_c"),
        (["protocol.gaps=guess"], "'forward' or 'interpolate'"),
        (["seed=rnge(3)"], "seed='rnge(3)' is invalid"),
        (["dataset=synthetic,swat", "data_dir=nowhere"], "request-for-datasets"),
        (["device=gpu"], "device='gpu' is invalid"),
    ],
)
def test_invalid_arguments_fail_before_any_fit_and_name_the_valid_values(command, results, arguments, message):
    code, output = command("-m", f"results_dir={results.directory}", *arguments)
    assert code and message in output and "Traceback" not in output and not results.load_cells()


def test_a_setting_applies_to_the_models_that_have_it(sweep, results):
    output = sweep(*TINY, "model=pca,uae", "model.lr=1e-3,1e-2")
    assert len(results.load_cells()) == 3 and "uae (lr=0.01)" in output and "uae (lr=0.001)" in output


def test_a_failed_cell_is_recorded_and_the_rest_finish(sweep, results, user_model):
    for _ in range(2):
        assert "unlucky seed" in sweep(*TINY, "model=mine,pca", "seed=13,1", code=1, flags=user_model)
        assert sorted(run.info.status for run in list_mlflow_runs(results.directory)) == ["FAILED", *["FINISHED"] * 3]


def test_the_store_is_rebuilt_from_the_result_files(sweep, results, command, tmp_path):
    sweep(*TINY, "model=pca,raw_signal", "seed=0,1")
    shutil.copytree(results.directory / "cells", tmp_path / "copy/cells")
    assert command("report", f"results_dir={tmp_path / 'copy'}")[0] == 0
    metrics = [
        {run.info.run_name: run.data.metrics for run in list_mlflow_runs(directory)}
        for directory in (results.directory, tmp_path / "copy")
    ]
    assert len(metrics[0]) == 4 and metrics[0] == metrics[1]
    assert [run.data.metrics["fc1_std"] for run in list_mlflow_runs(tmp_path / "copy", "benchmark tables")] == [0, 0]


def test_the_papers_grid_has_all_its_cells_and_skips_absent_data(sweep, tmp_path):
    output = sweep("experiment=garg2021", "dataset=synthetic,swat", f"data_dir={tmp_path}", "dry_run=true")
    # Ten models: error has two thresholds and the Gaussian scores three. Then three own scores, npt and ocsvm.
    assert "Skipped dataset swat" in output and f"{5 * (10 * 11 + 3 * 2 + 2)} cells" in output
    assert re.search(rf"total +590 +0 +{11 * 5 + 3} +0", output)


@pytest.mark.parametrize("experiment", ["quickstart", "correia2024", "full"])
def test_the_other_experiments_compose(sweep, experiment):
    assert "total" in sweep(f"experiment={experiment}", "dataset=synthetic", "seed=0", "dry_run=true")


def test_models_run_on_discrete_sequences(sweep, results):
    """One model for each way of windowing. The contract suite checks every model on several sequences."""
    models = "raw_signal", "ensemble", "ocsvm", "uae", "nasa_lstm", "lw_vae"
    small = "dataset.window=16", "dataset.stride=16", "dataset.longest_s=40", "dataset.nominal=4", "model.hidden=4"
    sweep(
        "dataset=path_sim_small",
        f"model={','.join(models)}",
        "train.max_epochs=1",
        "model.scoring_stride=1",
        *small,
    )
    assert [{"fc1", "vus_pr", "delay_s"} <= cell.metrics.keys() for cell in results.load_cells()] == [True] * len(
        models
    )


def test_real_data_gives_the_reference_figures(sweep, results, real_data):
    grid = "dataset=msl,smap,skab,smd", "model=raw_signal,pca", "scoring=error,gauss_s,gauss_d,gauss_d_k"
    sweep("protocol=paper", f"data_dir={real_data}", *grid, "threshold=top_k,best_f")
    runs = {tuple(run.info.run_name.split()[:4]): run.data for run in list_mlflow_runs(results.directory)}
    misses = set()
    for row in csv.DictReader((REFERENCE_DIRECTORY / "real_data.csv").read_text().splitlines()):
        for threshold in "top_k", "best_f":
            actual = runs[key := (row["dataset"], row["model"], row["scoring"], threshold)]
            if row["dataset"] != "smd" or actual.tags["entities"] == "15":
                tolerance = 0.003 if row["model"] == "raw_signal" else 0.015
                misses |= {key} if abs(actual.metrics["fc1"] - float(row[f"fc1_{threshold}"])) > tolerance else set()
    # Rounding moves the first. The others are the subject of the next test.
    assert {key for key in misses - {("smd", "pca", "gauss_s", "top_k")} if key[:2] != ("smap", "pca")} == set()


def test_the_reference_for_pca_on_smap_includes_rounding_noise(real_data):
    """Only one channel of G-7 varies, so PCA's residual is exactly 0. Rounding errors there give the reference."""

    def build_spec(scoring):
        options = {"dataset": "smap", "protocol": "paper", "model": "pca", "scoring": scoring, "threshold": "top_k"}
        return RunSpec.from_settings(
            {group: load_settings(group, name, "smap", "paper") for group, name in options.items()}
        )

    spec = build_spec("error")
    entities = list(map(spec.preprocessor, load(Smap(), Path(real_data))[0]))
    fits, index = spec.create_fitter()(entities, [0])[0], [entity.name for entity in entities].index("G-7")
    assert not fits[index].test.values.any()
    mean, sides = entities[index].train.values[:, 0].mean(), (entities[index].train, entities[index].test)
    train, test = (side.with_values((2**-52 * (side.values[:, :1].astype(float) - mean)) ** 2) for side in sides)
    fits[index] = replace(fits[index], train=train, test=test)
    evaluator = DatasetEvaluator(spec, entities, fits)
    for row in csv.DictReader((REFERENCE_DIRECTORY / "real_data.csv").read_text().splitlines()):
        if (row["dataset"], row["model"]) == ("smap", "pca"):
            scoring = build_spec(row["scoring"]).scoring
            actual = [evaluator.evaluate_pair(scoring, item).metrics["fc1"] for item in (spec.threshold, BestF())]
            assert actual == pytest.approx([float(row["fc1_top_k"]), float(row["fc1_best_f"])], abs=0.015)
