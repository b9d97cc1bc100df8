"""Files that the package did not write survive every command, and those that it writes follow the umask."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

from benchmark import Detector
from benchmark.core.exceptions import InputError
from benchmark.models.contract import recording
from benchmark.models.pca import Pca
from benchmark.storage.ownership import MANIFEST_NAME, OutputDirectory
from tests.helpers import ROOT_DIRECTORY

FIT_DETECTOR = "fit", "dataset=synthetic", "model=pca", "detector=saved"


@pytest.fixture(autouse=True)
def enter_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_user_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".safetensors"):
            save_file({"weight": np.ones(3)}, directory / name)
        else:
            (directory / name).write_text(f'{{"mine": "{name}"}}')
    return read_files(directory, names)


def read_files(directory, names):
    return {name: (directory / name).read_bytes() for name in names}


def test_a_sweep_and_a_prune_leave_the_users_files(sweep, command, tmp_path):
    files = write_user_files(
        tmp_path,
        *("report/figures/thesis.svg", "report/tables/costs.csv", "cells/notes.json", "tracking/lock"),
        *("models/weights.safetensors", f"models/{'a' * 20}.safetensors", "models/.draft.partial", "models/progress-1"),
    )
    output = sweep("results_dir=.", "report=true", "cache_dir=models", "cache_gb=0")
    assert command("data", "prune", "cache_dir=models", "cache_gb=0")[0] == 0
    assert read_files(tmp_path, files) == files and "damaged" not in output
    assert (tmp_path / "report/index.html").exists() and len(list((tmp_path / "models").iterdir())) == 4


def test_a_report_without_a_manifest_is_replaced_and_an_edited_one_is_refused(sweep, command, results):
    sweep("report=true")
    (results.directory / "report" / MANIFEST_NAME).unlink()  # as 0.2.0 left it
    files = write_user_files(results.directory, "report/tables/costs.csv")
    rebuild = "report", f"results_dir={results.directory}", "mlflow=false", "metric=auroc"
    assert command(*rebuild)[0] == 0 and not list(results.directory.glob("report/tables/*fc1*"))
    files |= write_user_files(results.directory, "report/tables/cells.csv")
    code, output = command(*rebuild)
    assert code == 2 and "tables/cells.csv was not written by benchmark" in output
    assert read_files(results.directory, files) == files


@pytest.mark.parametrize("name", ["MLmodel", "detector.json", "requirements.txt"])
def test_a_detector_replaces_no_file_of_the_users(command, tmp_path, name):
    files = write_user_files(tmp_path, f"saved/{name}", "saved/arrays-2023.safetensors")
    code, output = command("detect", *FIT_DETECTOR, "overwrite=true")
    assert code == 2 and f"saved/{name} was not written by benchmark" in output and read_files(tmp_path, files) == files


@pytest.mark.parametrize("has_manifest", [True, False])
def test_overwriting_a_detector_deletes_only_its_own_arrays(command, tmp_path, has_manifest):
    files = write_user_files(tmp_path, "saved/arrays-2023.safetensors")
    assert command("detect", *FIT_DETECTOR)[0] == 0
    if not has_manifest:
        (tmp_path / "saved" / MANIFEST_NAME).unlink()
    assert command("detect", *FIT_DETECTOR, "model.variance=0.5", "overwrite=true")[0] == 0
    assert read_files(tmp_path, files) == files and len(list(tmp_path.glob("saved/arrays-*"))) == 2
    assert Detector.load("saved").channels and '"variance": 0.5' in (tmp_path / "saved/detector.json").read_text()


def test_an_interrupted_write_can_be_repeated(tmp_path):
    def raise_interrupt(_):
        raise KeyboardInterrupt

    output = OutputDirectory(tmp_path)
    output.write_files({"a": b"1", "b": b"1"})
    with pytest.raises(KeyboardInterrupt):
        output.write_files({"a": b"2", "c": b"2", "b": raise_interrupt})
    output.write_files({"a": b"3"})
    assert {path.name: path.read_bytes() for path in tmp_path.glob("[!.]*")} == {"a": b"3"}


def test_a_manifest_cannot_reach_outside_its_directory(tmp_path):
    output = OutputDirectory(tmp_path / "report")
    output.write_files({"a": b"same"})
    (tmp_path / "thesis").write_bytes(b"same")
    hashes = json.loads((output.path / MANIFEST_NAME).read_text())["a"]
    (output.path / MANIFEST_NAME).write_text(json.dumps({"../thesis": hashes, "link": hashes}))
    (output.path / "link").symlink_to(tmp_path / "thesis")
    with pytest.raises(InputError, match="link was not written"):
        output.write_files({"link": b"other"})
    output.write_files({})
    assert (tmp_path / "thesis").read_bytes() == b"same"


def test_detectors_caches_and_results_follow_the_umask(sweep, tmp_path):
    umask = 0o027
    previous_umask = os.umask(umask)
    try:
        sweep(creates_store=True)
        Detector.fit(recording(200), Pca()).save("saved")
    finally:
        os.umask(previous_umask)
    modes = {path.stat().st_mode & 0o777 for path in tmp_path.rglob("[!.]*") if path.is_file()}
    assert modes == {0o666 & ~umask} and list(tmp_path.glob("out/cache/*.safetensors"))


def test_the_package_works_where_numba_can_write_no_cache(tmp_path):
    """A file in each cache directory's place makes it unwritable, also for root."""
    shutil.copytree(ROOT_DIRECTORY / "benchmark", tmp_path / "benchmark", ignore=shutil.ignore_patterns("__pycache__"))
    for path in list(tmp_path.rglob("__init__.py")):
        path.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path)}
    code = "import benchmark.pipeline.score_evaluation, benchmark.metrics.affiliation as m; print(m.__file__)"
    output = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert output.stdout.startswith(str(tmp_path)), output.stderr
