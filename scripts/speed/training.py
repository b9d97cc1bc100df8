"""Each network's 100 epochs and inference, ours beside the plain form.

Both are timed on as many batches and epochs as fit a few seconds, and scaled to the whole input.
"""

import math
import sys
from argparse import Namespace
from typing import Any

import torch
from measuring import MSL, SKAB, Shape, format_number, get_thread_count, run_in_subprocess, time_call
from plain_networks import LAYERS, PlainTrainer, TorchNoise
from plain_recent_networks import replace_modules
from torch.utils.flop_counter import FlopCounterMode

from benchmark.core.entity import FIT_FRACTION
from benchmark.models.paano import PaAno
from benchmark.pipeline.components import build_component
from benchmark.ranking.tables import Table

EPOCHS, BUDGET_S = 100, 1.5
LIGHT = "uae", "fc_ae", "lstm_ae", "tcn_ae", "lstm_vae", "beatgan", "nasa_lstm", "dagmm", "ocan"
HEAVY = "mscred", "omnianomaly", "tevae", "tcn_ae_thill", "sisvae", "lw_vae"
# The batch sizes of the large networks are reduced, so that a timing takes seconds.
RECENT = {name: {} for name in ("cnn", "gdn", "tranad", "usad", "timesnet")}
RECENT |= {"paano": {"batch_size": 64}, "stream_vae": {"batch_size": 32}, "anomaly_transformer": {"batch_size": 16}}


def create_model(settings: dict[str, Any], epochs: int = 1, device: str = "cpu") -> Any:
    model = build_component(settings | {"max_epochs": epochs, "batch_size": min(settings["batch_size"], 256)})
    model.patience = model.patience and EPOCHS  # validate, but never stop
    model.device = device
    return model


def estimate_costs(
    settings: dict[str, Any], shape: Shape, plain: bool, threads: int, device: str = "cpu"
) -> tuple[float, float]:
    """Return the seconds of one epoch, and those of the setup plus the errors of the training and test rows."""
    torch.set_num_threads(threads)
    model, data = create_model(settings, 1, device), [item.training for item in shape.simulate_entities()]
    model_count = 1 if plain else min(len(data), model.capacity(data[0]))
    networks = shape.channels if plain and settings["_target_"].endswith("Uae") else 1
    get_epoch_size = model.get_epoch_size if isinstance(model, PaAno) else int
    scale, extra_rows = networks * shape.entities / model_count, model.span - 1
    batch = math.ceil(model.batch_size / (FIT_FRACTION if model.patience else 1))

    def time_fit(windows: int, epochs: int) -> float:
        nonlocal model
        samples = [
            type(item)(item.series.slice_rows(0, extra_rows + windows), item.scored) for item in data[:model_count]
        ]
        if plain:
            model = PlainTrainer(create_model(settings, epochs, device))
            return time_call(lambda: model.fit(samples[0]))
        fits = [(create_model(settings, epochs, device), sample, 0) for sample in samples]
        model = fits[0][0]
        return time_call(lambda: model.fit_together(fits))

    time_fit(batch, 1)  # loads compiled code
    total_windows = shape.train_rows - extra_rows
    # An epoch is the difference of two fits, so they must take much longer than building a large network.
    budget = BUDGET_S + 20 * time_call(
        lambda: (new := create_model(settings)).create_training_states(new.bind_data(data[0], 0))
    )
    windows = min(total_windows, batch * math.ceil(budget / time_fit(batch, 1)))
    one_epoch_s = time_fit(windows, 1)
    epochs = min(EPOCHS, 2 + int(budget / one_epoch_s))
    epoch = (time_fit(windows, 1 + epochs) - one_epoch_s) / epochs
    values = data[0].series.values[: extra_rows + windows]
    inference = time_call(lambda: model.run_inference(values) if plain else model.errors(values), 2) / windows
    rest = max(one_epoch_s - epoch, 0) + model_count * inference * (shape.train_rows + shape.test_rows - 2 * extra_rows)
    epoch_scale = get_epoch_size(total_windows) / get_epoch_size(windows)
    return scale * epoch * epoch_scale, scale * rest


def count_operations(settings: dict[str, Any], shape: Shape) -> float:
    """Return the floating-point operations in the matrix products of our 100 epochs of training."""
    model = create_model(settings)
    states = model.create_training_states(
        model.bind_data(shape._replace(entities=1).simulate_entities()[0].training, 0)
    )
    network, series = replace_modules(states[0].network, LAYERS), torch.tensor(states[0].series)
    torch.backends.mkldnn.enabled = False  # the counter cannot see into its recurrent kernel
    with FlopCounterMode(display=False) as counter:
        losses = network.iterate_losses(series.unfold(0, model.span, 1).mT[:2].contiguous(), TorchNoise(network))
        for part, loss in zip(network.get_optimized_modules(), losses):
            torch.autograd.grad(loss.mean(), [w for w in part.parameters() if w.requires_grad], allow_unused=True)
    return counter.get_total_flops() / 2 * len(states[0].training_starts) * len(states) * shape.entities * EPOCHS


def measure_peak_flops() -> float:
    square = torch.rand(2048, 2048)
    return 2 * 2048**3 / time_call(lambda: square @ square, 5)


def measure_table(arguments: Namespace) -> Table:
    cores, rate, rows = get_thread_count(), run_in_subprocess(measure_peak_flops)[0], []
    for shape, names in (SKAB, LIGHT + HEAVY), (MSL, LIGHT):
        for name in (name for name in names if name in (arguments.models or names)):
            settings = shape.load_settings("model", name)
            (epoch, rest), memory = run_in_subprocess(estimate_costs, settings, shape, False, cores)
            plain = [
                run_in_subprocess(estimate_costs, settings, shape, True, n)[0]
                for n in ({cores} if name in HEAVY else {1, cores})
            ]
            our_s, plain_s = EPOCHS * epoch + rest, min(EPOCHS * item + other for item, other in plain)
            floor = run_in_subprocess(count_operations, settings, shape)[0] / rate
            columns = (
                *map(format_number, (epoch, our_s, plain_s)),
                format_number(plain_s / our_s, "×"),
                format_number(floor),
                f"{memory:.1f}",
            )
            rows.append([shape.dataset, name, *columns])
            print(*rows[-1], file=sys.stderr)
    header = ["shape", "model", "s an epoch", "ours, s", "plain, s", "ratio", "floor, s", "peak GB"]
    note = f"{cores} cores, which multiply large matrices at {rate / 1e9:.0f} GFLOP/s."
    return Table(f"{EPOCHS} epochs and inference", header, rows, [note])


def measure_recent_networks(arguments: Namespace) -> Table:
    """Time one epoch on all entities of the MSL shape, on the CPU unless --device is given."""
    thread_count, device, rows = get_thread_count(), arguments.device or "cpu", []
    for name in (name for name in RECENT if name in (arguments.models or RECENT)):
        settings = MSL.load_settings("model", name) | (RECENT[name] if device == "cpu" else {})
        our_s, plain_s = (
            run_in_subprocess(estimate_costs, settings, MSL, plain, thread_count, device)[0][0]
            for plain in (False, True)
        )
        rows.append([name, format_number(our_s), format_number(plain_s), format_number(plain_s / our_s, "×")])
        print(*rows[-1], file=sys.stderr)
    title = f"One epoch on 27 entities of 55 channels, device={device}, {thread_count} threads"
    return Table(title, ["model", "ours, s", "plain, s", "ratio"], rows)
