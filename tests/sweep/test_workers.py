"""Fits that crash, exit, hang or exceed their memory limit, interrupted sweeps, and the scheduling of jobs."""

import os
import re
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import loky
import psutil
import pytest

from benchmark.sweep import pool
from benchmark.sweep.job import Job
from benchmark.sweep.schedule import JobQueue, split_batches
from benchmark.sweep.worker import Limits
from tests.helpers import list_mlflow_runs, make_cell, wait_until

GRID = ["dataset.train_rows=200", "dataset.test_rows=200", "model=faulty"]


def make_job(model="m", seed_count=1, **fields):
    return Job([replace(make_cell(model=model, seed=seed), fit=str(seed)) for seed in range(seed_count)], **fields)


def list_failures(results):
    return {(cell.settings["model"]["fault"], cell.seed): cell.error for cell in results.load_cells() if cell.error}


def test_each_faulty_fit_fails_its_cells_with_its_cause(sweep, results, faulty_model):
    causes = {"sys_exit": "exited with code 0", "hang": "exceeded fit_timeout_s=2", "allocate": "fit_memory_gb=0.6"}
    arguments = f"model.fault={','.join(causes)}", "fit_timeout_s=2", "fit_memory_gb=0.6", "threshold=top_k,auto"
    output = sweep(*GRID, *arguments, "num_workers=2", code=1, flags=faulty_model)
    for fault, cause in causes.items():
        assert re.search(rf"Failed: synthetic faulty \(fault={fault}\) seed=0.*\n.*{cause}", output)
    assert [run.info.status for run in list_mlflow_runs(results.directory)] == ["FAILED"] * 6


def test_a_killed_seed_does_not_fail_the_other_seeds_of_its_batch(sweep, results, faulty_model):
    launcher = "hydra/launcher=joblib", "hydra.launcher.n_jobs=1", "num_workers=null"
    sweep(*GRID, "model.fault=kill", "seed=0,1", *launcher, code=1, flags=faulty_model)
    assert list(list_failures(results)) == [("kill", 0)] and len(results.load_cells()) == 2
    assert "killed by signal 9" in list_failures(results)["kill", 0]


def test_without_workers_a_model_runs_in_this_process_and_its_exit_is_a_failure(sweep, results, faulty_model, tmp_path):
    output = sweep(*GRID, "model.fault=sys_exit,none", code=1, flags=faulty_model)
    assert "called sys.exit(0)" in output and list(list_failures(results)) == [("sys_exit", 0)]
    assert (tmp_path / "none.pid").read_text() == str(os.getpid())
    assert "cannot be enforced with num_workers=0" in sweep("fit_timeout_s=5", code=2)


def test_sigint_stops_the_sweep_and_its_workers(sweep, faulty_model, tmp_path):
    def send_sigint():
        wait_until((tmp_path / "hang.pid").exists)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=send_sigint, daemon=True).start()
    output = sweep(*GRID, "model.fault=hang", "num_workers=1", code=130, flags=faulty_model)
    assert "Interrupted" in output and not psutil.pid_exists(int((tmp_path / "hang.pid").read_text()))


def test_an_interrupt_that_python_discards_still_exits():
    script = """
import signal
from benchmark.sweep.processes import handle_interrupts

class Finalized:
    def __del__(self):  # Python discards an exception raised here, as it does in numba's callbacks
        signal.raise_signal(signal.SIGINT)

with handle_interrupts():
    Finalized()
    print("continued")
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (130, "") and "Traceback" not in process.stderr


def test_a_killed_sweep_keeps_its_finished_cells_and_leaves_no_process(
    results, faulty_model, tmp_path, copy_empty_store
):
    copy_empty_store(results.directory)
    settings = "model.fault=none,hang", "num_workers=1", f"results_dir={results.directory}"
    with subprocess.Popen([sys.executable, "-m", "benchmark", *faulty_model, *GRID, *settings]) as process:
        try:
            wait_until(lambda: (tmp_path / "hang.pid").exists() and count_finished_runs(results.directory) == 1)
            descendants = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.kill()
    assert descendants and len(results.load_cells()) == 1
    wait_until(lambda: not any(map(is_running, descendants)), timeout_s=10)


def count_finished_runs(directory):
    with closing(sqlite3.connect(directory / "mlflow.db", timeout=30)) as connection:
        return connection.execute("SELECT count(*) FROM runs WHERE status = 'FINISHED'").fetchone()[0]


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("job_count", "data_gb", "memory_gb", "expected"),
    [(99, 0, None, 8), (3, 0, None, 3), (99, 0.5, None, 2), (99, 0, 5, 4), (99, 9, None, 1)],
)
def test_the_default_worker_count_follows_cores_jobs_and_memory(
    monkeypatch, tmp_path, job_count, data_gb, memory_gb, expected
):
    monkeypatch.setattr(loky, "cpu_count", lambda: 8)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=64e9))
    monkeypatch.setattr(pool, "CGROUP_MEMORY_LIMIT", tmp_path / "memory.max")
    (tmp_path / "memory.max").write_text(f"{20 * 10**9}\n")
    assert pool.get_default_worker_count([make_job(data_gb=data_gb)] * job_count, Limits(None, memory_gb)) == expected


def test_only_one_worker_for_each_gpu_takes_the_networks(monkeypatch):
    monkeypatch.setattr(pool, "count_gpus", lambda: 2)
    monkeypatch.setattr(pool, "get_default_worker_count", lambda *_: 4)
    jobs = [*(make_job(name, supports_gpu=True) for name in "abc"), make_job("d")]
    workers = pool.WorkerPool(jobs, SimpleNamespace(device="auto"), Limits(), None)
    workers.queue.pending = jobs
    assert [(job := workers._take_job(index)) and job.model_name for index in (2, 3, 1, 0)] == ["d", None, "a", "b"]


@pytest.mark.parametrize(
    ("user_setting", "network_count", "expected"),
    [("", 0, ("2", "2", 2)), ("", 2, ("2", "4", 4)), ("3", 2, ("3", "3", 3))],
)
def test_workers_share_the_cores_unless_the_user_sets_a_thread_count(
    monkeypatch, user_setting, network_count, expected
):
    """torch prefers MKL_NUM_THREADS to OMP_NUM_THREADS, and numba reads neither."""
    monkeypatch.setattr(os, "environ", {"OMP_NUM_THREADS": user_setting} if user_setting else {})
    monkeypatch.setattr(loky, "cpu_count", lambda: 8)
    jobs = [make_job(supports_gpu=index < network_count) for index in range(9)]
    workers = pool.WorkerPool(jobs, SimpleNamespace(device="cpu"), Limits(), 4)
    variables = workers.thread_environment
    assert (variables["MKL_NUM_THREADS"], variables["NUMBA_NUM_THREADS"], workers.torch_thread_count) == expected


def test_jobs_of_unmeasured_models_come_first_and_then_the_longest_jobs():
    sizes = {"fast": (1, 8, 9), "slow": (1, 2, 3)}
    jobs = [make_job(name, work_per_fit=size, supports_gpu=name == "slow") for name in sizes for size in sizes[name]]
    queue, order = JobQueue(jobs), []
    while job := queue.take_job(lambda _: True):
        order.append((job.model_name, job.work))
        queue.record_duration(job, job.work * (5 if job.model_name == "slow" else 1))
    assert order == [("slow", 3), ("fast", 9), ("slow", 2), ("fast", 8), ("slow", 1), ("fast", 1)]


@pytest.mark.parametrize(("worker_count", "expected"), [(2, [5, 2, 5]), (4, [2, 1, 2, 2, 5]), (99, [1] * 7 + [5])])
def test_batches_of_networks_are_split_only_for_idle_workers(worker_count, expected):
    jobs = [make_job(name, count, supports_gpu=name != "c", work_per_fit=1) for name, count in zip("abc", (5, 2, 5))]
    parts = split_batches(jobs, worker_count)
    assert [job.fit_count for job in parts] == expected
    assert [cell for job in parts for cell in job.cells] == [cell for job in jobs for cell in job.cells]
