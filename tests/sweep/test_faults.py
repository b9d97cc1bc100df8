"""Other launchers, and failures of the disk, the memory and the MLflow store during a sweep."""

import re
import resource

import numpy as np
import pytest
import torch
from safetensors import SafetensorError

from benchmark.models.pca import Pca
from benchmark.results.cells import ResultStore
from benchmark.storage import arrays
from benchmark.training.devices import select_device
from tests.helpers import find_free_port, list_mlflow_runs

GRID = ["dataset.train_rows=300", "dataset.test_rows=300", "model=pca,random", "seed=0,1"]


def load_auprc(directory):
    return {cell.id: cell.per_entity["auprc"][0] for cell in ResultStore(directory).load_cells()}


def test_submitit_local_gives_the_same_metrics_as_this_process(sweep, results, tmp_path, copy_empty_store):
    copy_empty_store(directory := tmp_path / "submitit")
    sweep(*GRID, "model=random", "seed=3")
    sweep(*GRID, "model=random", "seed=3", f"results_dir={directory}", "hydra/launcher=submitit_local", "num_workers=1")
    assert load_auprc(directory) == load_auprc(results.directory) != {}


def test_the_slurm_config_composes(command):
    assert "max_num_timeout: 20" in command("--cfg", "hydra", "hydra/launcher=slurm")[1]


def test_an_interrupt_leaves_no_partial_store_and_its_partial_run_is_replaced(sweep, results, monkeypatch):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    for step in "alembic.op.create_table", "mlflow.MlflowClient.set_terminated":
        assert not (results.directory / "mlflow.db").exists()
        with monkeypatch.context() as patch:
            patch.setattr(step, raise_interrupt)
            assert "Interrupted" in sweep(*GRID, code=130, creates_store=step.startswith("alembic"))
    assert [run.info.status for run in list_mlflow_runs(results.directory)] == ["RUNNING"]
    sweep(*GRID)
    assert [run.info.status for run in list_mlflow_runs(results.directory)] == ["FINISHED"] * 4


def test_an_unreachable_server_loses_no_cell(sweep, results, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{find_free_port()}")
        patch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        assert "The results are saved" in sweep(*GRID, code=1)
    assert "of which 0 are still to run" in sweep(*GRID) and len(list_mlflow_runs(results.directory)) == 4


def test_an_unwritable_cache_loses_no_cell(sweep, results, monkeypatch):
    def raise_disk_full(*_):
        raise SafetensorError("No space left on device")

    monkeypatch.setattr(arrays, "save_file", raise_disk_full)
    assert "No space left" in sweep(*GRID) and len(load_auprc(results.directory)) == 4


def test_a_damaged_result_is_computed_again_and_the_cache_can_be_pruned(sweep, results, command):
    sweep(*GRID)
    before, path = load_auprc(results.directory), next(results.directory.glob("cells/*"))
    path.write_text(path.read_text()[:99])
    assert "Fits: 0 files" in command("data", "prune", f"results_dir={results.directory}", "cache_gb=0")[1]
    assert "of which 1 are still to run" in sweep(*GRID)
    assert load_auprc(results.directory) == pytest.approx(before, abs=1e-5)


def test_a_result_file_with_a_wrong_key_is_named_in_one_line_and_computed_again(sweep, results):
    corruptions = [
        ('"seed":', '"sede":', "seed: Field required"),
        ('"model": "pca"', '"modle": "pca"', "names: expected the keys"),
        ('"fingerprint":', '"print":', "data.fingerprint: Field required"),
        ('"format":', '"version":', "no key `format`"),
    ]
    sweep(*GRID, "model=pca", "seed=range(4)")
    paths = list(results.directory.glob("cells/*"))
    for path, (key, replacement, _) in zip(paths, corruptions, strict=True):
        path.write_text(path.read_text().replace(key, replacement))
    output = sweep(*GRID, "model=pca", "seed=range(4)")
    for path, (*_, message) in zip(paths, corruptions):
        assert re.search(f"{path.name} is damaged .*{message}.* not yet run", output)
    assert len(results.load_cells()) == 4


def test_an_unwritable_results_dir_is_refused_before_any_fit(sweep, results):
    results.directory.mkdir()
    (results.directory / "cells").write_text("a file")
    output = sweep(code=2)
    assert "results_dir: cannot write to" in output and "[1/1]" not in output


@pytest.mark.parametrize("allocate", [lambda *_: np.empty(2**56), lambda *_: torch.empty(2**56)])
def test_out_of_memory_is_reported_in_one_line(sweep, command, tmp_path, monkeypatch, allocate):
    monkeypatch.setattr(Pca, "fit", allocate)
    output = sweep(code=1)
    assert "out of memory: " in output and 'File "' not in output
    code, output = command("detect", "fit", f"detector={tmp_path}/saved", "dataset=synthetic", "model=pca")
    assert code == 2 and output.splitlines()[-1].startswith("Error: out of memory: ")


def test_a_full_disk_in_detect_fit_gives_one_line(command, tmp_path):
    arguments = "fit", "dataset=synthetic", "model=nearest_neighbour"
    assert command("detect", *arguments, f"detector={tmp_path}/first")[0] == 0
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        code, output = command("detect", *arguments, f"detector={tmp_path}/second")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert code == 2 and re.fullmatch(r"Error: cannot write to .*second: .*File too large.*\n", output)
    assert not (tmp_path / "second/detector.json").exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine where CUDA is unusable")
@pytest.mark.parametrize("is_available", [False, True])
def test_device_auto_takes_the_cpu_if_a_counted_gpu_is_unusable(monkeypatch, is_available):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: is_available)
    assert select_device.__wrapped__("auto", 0) == "cpu" and select_device("cuda", 1) == "cuda:1"
