"""Inject faults into a sweep, and check that it ends with the metrics and MLflow runs of a fault-free one.

python scripts/faults.py kills    20 times SIGKILL or Ctrl-C at a random moment
python scripts/faults.py ray      two Ray nodes, of which one is killed midway; needs the `ray` extra and root
"""

import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmark.results.cells import ResultStore
from benchmark.tracking.cell_runs import CELLS_EXPERIMENT
from benchmark.tracking.tracker import Tracker

KILL_COUNT, CELLS_PER_DATASET = 20, 12
GRID = "model=pca,uae,lstm_ae", "dataset.train_rows=500", "train.max_epochs=5", "seed=0,1", "threshold=top_k,auto"


def start_sweep(directory: Path, dataset_count: int, *overrides: str) -> subprocess.Popen:
    arguments = (
        "-m",
        *GRID,
        f"dataset.seed=range({dataset_count})",
        f"results_dir={directory}",
        "report=false",
        *overrides,
    )
    with directory.with_suffix(".log").open("w") as log:
        return subprocess.Popen([sys.executable, "-m", "benchmark", *arguments], stdout=subprocess.DEVNULL, stderr=log)


def wait_for_success(process: subprocess.Popen, directory: Path) -> None:
    assert process.wait() == 0, directory.with_suffix(".log").read_text()


def count_cells(directory: Path) -> int:
    return len(list(directory.glob("cells/*.json")))


def kill_repeatedly(directory: Path, dataset_count: int) -> None:
    rng = random.Random(0)
    for number, target_count in enumerate(
        sorted(rng.sample(range(int(0.9 * CELLS_PER_DATASET * dataset_count)), KILL_COUNT))
    ):
        initial_count, process = count_cells(directory), start_sweep(directory, dataset_count)
        if number % 5:  # most kills wait for the imports, so that they land in fits and in writes
            while count_cells(directory) <= max(initial_count, target_count) and process.poll() is None:
                time.sleep(0.01)
        time.sleep(rng.uniform(0, 0.3 if number % 5 else 2))
        assert process.poll() is None, "the sweep ended initial_count it could be killed"
        process.send_signal(signal.SIGKILL if number % 4 else signal.SIGINT)
        process.wait()
    print(f"{count_cells(directory)} cells were saved by the last of {KILL_COUNT} kills")
    wait_for_success(start_sweep(directory, dataset_count), directory)


def kill_ray_node(directory: Path, dataset_count: int) -> None:
    from ray.cluster_utils import Cluster

    cluster = Cluster(True, head_node_args={"num_cpus": 1, "include_dashboard": False})
    try:
        second_node = cluster.add_node(num_cpus=1)
        process = start_sweep(
            directory, dataset_count, "hydra/launcher=ray_cluster", f"hydra.launcher.ray.init.address={cluster.address}"
        )
        while count_cells(directory) < 16 and process.poll() is None:
            time.sleep(0.05)
        assert process.poll() is None, directory.with_suffix(".log").read_text()
        cluster.remove_node(second_node, allow_graceful=False)
        print(f"A node was killed after {count_cells(directory)} cells")
        wait_for_success(process, directory)
    finally:
        cluster.shutdown()


def configure_isolation(home: Path) -> None:
    """Ray asks cloud metadata services where it runs, unless it finds a cluster's config. It gets loopback alone."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(HOME=str(home), RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")


def main(check: str, isolated: str = "") -> None:
    if check == "ray" and not isolated:
        os.execvp("unshare", ["unshare", "--net", sys.executable, __file__, check, "isolated"])
    inject_faults, dataset_count = {"kills": (kill_repeatedly, 40), "ray": (kill_ray_node, 6)}[check]
    with tempfile.TemporaryDirectory() as home:
        if isolated:
            configure_isolation(Path(home))
        reference, faulty = Path(home, "reference"), Path(home, "faulty")
        wait_for_success(start_sweep(reference, dataset_count), reference)
        inject_faults(faulty, dataset_count)
        expected, actual = (ResultStore(directory).load_cells() for directory in (reference, faulty))
        assert [cell.id for cell in actual] == [cell.id for cell in expected]
        pairs = [(a.metrics[name], b.metrics[name]) for a, b in zip(actual, expected) for name in ("fc1", "auprc")]
        np.testing.assert_allclose(*zip(*pairs), atol=1e-4)
        client = Tracker(faulty).client
        runs = client.search_runs([client.get_experiment_by_name(CELLS_EXPERIMENT).experiment_id], max_results=50_000)
        assert sorted((run.data.tags["cell"], run.info.status) for run in runs) == [(c.id, "FINISHED") for c in actual]
        print(f"All {len(actual)} cells agree, to {np.abs(np.diff(pairs)).max():.1g}, and each has one finished run")


if __name__ == "__main__":
    main(*sys.argv[1:])
