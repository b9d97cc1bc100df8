"""Whole fits of 100 epochs on a GPU, beside the plain form on the same GPU, which is scaled up from a few seconds."""

from argparse import Namespace
from typing import Any

import torch
from measuring import MSL, SMD, WADI, Shape, format_number, get_thread_count, run_in_subprocess, time_call
from training import EPOCHS, create_model, estimate_costs

from benchmark.pipeline.fitting import Fitter
from benchmark.ranking.tables import Table

ON_MSL = "uae", "tcn_ae", "beatgan", "lstm_ae", "lstm_vae", "nasa_lstm"
CASES = [(WADI, "uae", 1), (SMD, "uae", 1), *((MSL, name, 5) for name in ON_MSL)]


def time_fits(settings: dict[str, Any], shape: Shape, seeds: int, device: str) -> tuple[float, float, float]:
    """Return the seconds of training, those of training and inference, and the GPU's peak GB."""
    entities, fits = shape.simulate_entities(), {}
    create_model(settings, 1, device).fit(entities[0].training, 0)  # initializes the device
    fitter = Fitter(lambda: create_model(settings, EPOCHS, device))
    total = time_call(lambda: fits.update(fitter(entities, range(seeds))))
    for result in fits.values():
        if isinstance(result, Exception):
            raise result
    peak = torch.cuda.max_memory_allocated(device) / 1e9 if device != "cpu" else 0
    return sum(fit.fit_s for seed_fits in fits.values() for fit in seed_fits), total, peak


def measure_table(arguments: Namespace) -> Table:
    device, rows = arguments.device or "cuda", []
    for shape, name, seeds in (case for case in CASES if case[1] in (arguments.models or ON_MSL)):
        settings = shape.load_settings("model", name)
        training, our_s, peak = run_in_subprocess(time_fits, settings, shape, seeds, device)[0]
        epoch, rest = run_in_subprocess(estimate_costs, settings, shape, True, get_thread_count(), device)[0]
        plain = seeds * (EPOCHS * epoch + rest)
        columns = *map(format_number, (training, our_s, plain)), format_number(plain / our_s, "×"), f"{peak:.1f}"
        rows.append([shape.dataset, name, str(seeds), *columns])
    header = ["shape", "model", "seeds", "training, s", "with inference, s", "plain, s", "ratio", "GPU's peak GB"]
    return Table(f"{EPOCHS} epochs on {device}", header, rows)
