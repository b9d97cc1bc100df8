"""Fitting a detector, and scoring a stream with it."""

from argparse import Namespace
from pathlib import Path

import numpy as np
import torch
from measuring import SWAT, format_number, get_peak_gb, run_in_subprocess, time_call

from benchmark import Detector, run
from benchmark.datasets.loading import load
from benchmark.datasets.nasa import Msl, Smap
from benchmark.datasets.smd import Smd
from benchmark.models.ensemble import Ensemble
from benchmark.models.uae import Uae
from benchmark.ranking.tables import Table
from benchmark.storage.catalog import get_default_data_dir


def _time_monitor(model: Uae | Ensemble) -> list[str]:
    torch.set_num_threads(1)
    (entity,) = SWAT._replace(train_rows=3000, test_rows=10_000).simulate_entities()
    monitor, values = Detector.fit(entity, model).monitor(), entity.test.values
    monitor(values[:200])
    rate = len(values) / time_call(lambda: [monitor(row).alarm.any() for row in values])
    chunks, memory = np.split(values, 100), []
    for _ in range(20):
        in_chunks = len(values) / time_call(lambda: [monitor(chunk).alarm.any() for chunk in chunks])
        memory.append(get_peak_gb())
    return [format_number(rate), format_number(in_chunks), f"{memory[0]:.3f}", f"{memory[-1]:.3f}"]


def measure_stream(arguments: Namespace) -> Table:
    models = {"uae, gauss_d": Uae(max_epochs=1), "ensemble, adaptive_z": Ensemble()}
    header = ["", "rows/s, one at a time", "rows/s, 100 at a time", "GB after 20,000 rows", "after 200,000"]
    return Table(
        "A monitor of 51 sensors on one core",
        header,
        [[n, *run_in_subprocess(_time_monitor, m)[0]] for n, m in models.items()],
    )


def _fit_and_score(dataset: Msl | Smap | Smd, count: int | None, model: Uae | Ensemble) -> float:
    entities = load(dataset, Path(get_default_data_dir()))[0][:count]
    run(SWAT._replace(channels=4, train_rows=400, test_rows=400).simulate_entities(), model)  # loads compiled code
    return time_call(lambda: run(entities, model))


def measure_ensemble(arguments: Namespace) -> Table:
    """Use real data, since UAE's time depends on when it stops."""
    rows = []
    for name, dataset, count in ("msl", Msl(), None), ("smap", Smap(), None), ("smd, one machine", Smd(), 1):
        our_s, uae_s = (run_in_subprocess(_fit_and_score, dataset, count, model)[0] for model in (Ensemble(), Uae()))
        rows.append([name, format_number(our_s), format_number(uae_s), format_number(uae_s / our_s, "×")])
    return Table("Fit, scores and metrics", ["", "ensemble, s", "uae, s", "ratio"], rows)
