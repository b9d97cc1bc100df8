"""Real submitit against a mock of Slurm's commands."""

import os
import sys
from pathlib import Path

import pytest
from submitit.slurm.slurm import SlurmInfoWatcher, SlurmJob

from benchmark.sweep import submitit_backend

GRID = ["dataset.train_rows=200", "dataset.test_rows=200", "model=faulty", "hydra/launcher=slurm", "num_workers=null"]


@pytest.fixture(autouse=True)
def slurm_directory(tmp_path, monkeypatch):
    (directory := tmp_path / "slurm").mkdir()
    for name in "sbatch", "srun", "sacct", "scancel":
        (directory / name).write_text(
            f'#!/bin/sh\nexec {sys.executable} {Path(__file__).parent}/mock_slurm.py {name} "$@"\n'
        )
        (directory / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{directory}{os.pathsep}{os.environ['PATH']}")
    for name, value in {"DIRECTORY": directory, "MAX_ARRAY_SIZE": 2, "MAX_JOBS": 3}.items():
        monkeypatch.setenv(f"MOCK_SLURM_{name}", str(value))
    monkeypatch.setattr(SlurmJob, "watcher", SlurmInfoWatcher(delay_s=0))
    monkeypatch.setattr(SlurmJob, "_results_timeout_s", 0)
    return directory


def test_arrays_are_split_and_each_job_is_awaited_after_one_has_died(sweep, results, faulty_model):
    output = sweep(*GRID, "model.fault=kill,none", "dataset.seed=0,1", "slurm_array_size=2", code=2, flags=faulty_model)
    assert "Slurm rejected 2 of 4 jobs" in output and "QOSMaxSubmitJobPerUserLimit" in output
    errors = {cell.settings["model"]["fault"]: cell.error for cell in results.load_cells()}
    assert len(results.load_cells()) == 2 and errors["none"] == "" and "ended in state FAILED" in errors["kill"]


def test_a_rejected_submission_fails_no_cell(sweep, results, faulty_model):
    output = sweep(*GRID, "dataset.seed=0,1,2", code=2, flags=faulty_model)
    assert "Slurm rejected 3 of 3 jobs" in output and "Invalid job array specification" in output
    assert not results.load_cells()


def test_an_interrupt_cancels_the_submitted_jobs(sweep, faulty_model, slurm_directory, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(submitit_backend, "_collect_finished", raise_interrupt)
    sweep(*GRID, "model.fault=kill", code=130, flags=faulty_model)
    assert (slurm_directory / "cancelled").read_text() == "100"
