"""Simulate many runs of the vehicle, then filter, trim, add noise and assign folds as for PATH."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product

import numpy as np

from benchmark.core.exceptions import InputError
from benchmark.datasets.simulator.vehicle import FAULTS, HEALTHY, simulate_drive

FOLD_COUNT = 3
CHARGE_CHANNEL = 4
NOISE_FRACTION, MIN_STD = 0.01, 0.1  # the noise's standard deviation is NOISE_FRACTION * max(channel's, MIN_STD)
# (fault name, whether it starts during the run). Only the first four faults can start during a run.
FAULT_CASES = [
    (name, is_delayed)
    for index, name in enumerate(FAULTS)
    for is_delayed in (False, True)
    if index < 4 or not is_delayed
]

type Run = tuple[str, np.ndarray]  # PATH's file name, which encodes the label, and the signals [time, channel]


@dataclass(frozen=True)
class Campaign:
    """All simulated runs at 10 Hz. `control[i]` is `anomalous[i]` without its fault."""

    normal: list[Run]
    anomalous: list[Run]
    control: list[Run]

    def split_into_folds(self, seed: int) -> list[tuple[list[Run], list[Run]]]:
        """Return each fold's training and test runs, stratified by fault type."""
        rng = np.random.default_rng(seed)
        normal, anomalous = ([runs[i] for i in rng.permutation(len(runs))] for runs in (self.normal, self.anomalous))
        runs = [*sorted(anomalous, key=lambda run: run[0].split("_")[-2]), *normal]
        order = rng.permutation(len(runs))
        return [
            ([runs[i] for i in order if i % FOLD_COUNT != fold], [runs[i] for i in order if i % FOLD_COUNT == fold])
            for fold in range(FOLD_COUNT)
        ]


def select_nominal_runs(runs: Sequence[Run]) -> list[Run]:
    """Return the runs whose file name has the label `normal`."""
    return [run for run in runs if "_normal_" in run[0]]


def simulate_campaign(
    cycles: Mapping[str, np.ndarray],
    nominal_count: int,
    anomalous_count: int,
    seed: int,
    fixed_pack_charge: float | None = None,
) -> Campaign:
    """Simulate runs on each drive cycle. A run is dropped if it depletes the battery or its fault has no effect.

    Args:
        cycles: Target speeds in m/s at 10 Hz, by the cycle's name.
        nominal_count: Number of runs without a fault for each cycle.
        anomalous_count: Number of runs with a fault for each cycle.
        seed: Seeds an independent random stream for each run.
        fixed_pack_charge: The pack's initial charge in percent. By default it equals the logged charge.
    """

    def simulate_group(job: tuple[tuple[int, str], int]) -> list[Run]:
        (cycle_index, name), run_index = job
        is_anomalous = run_index >= nominal_count
        run_index -= nominal_count * is_anomalous
        case = FAULT_CASES[(cycle_index * anomalous_count + run_index) % len(FAULT_CASES)] if is_anomalous else None
        rng = np.random.default_rng([seed, cycle_index, is_anomalous, run_index])
        return _simulate_runs(name, cycles[name], case, rng, fixed_pack_charge)

    def add_noise(index: int) -> None:
        shape = groups[index][0][1].shape
        noise = np.random.default_rng([seed, len(cycles), 2, index]).standard_normal(shape, np.float32) * noise_std
        for _, signals in groups[index]:  # an anomalous run and its control get the same noise
            signals += noise

    with ThreadPoolExecutor() as pool:
        jobs = product(enumerate(cycles), range(nominal_count + anomalous_count))
        groups = [group for group in pool.map(simulate_group, jobs) if group]
        normal, pairs = ([group for group in groups if len(group) == size] for size in (1, 2))
        if len(normal) < 3 * FOLD_COUNT:
            raise InputError(
                f"only {len(normal)} nominal runs did not deplete the battery, and {FOLD_COUNT} folds need "
                f"{3 * FOLD_COUNT}; increase dataset.nominal or use shorter cycles"
            )
        noise_std = NOISE_FRACTION * np.maximum(_compute_channel_std([group[0][1] for group in groups]), MIN_STD)
        list(pool.map(add_noise, range(len(groups))))
    return Campaign([run for (run,) in normal], [run for run, _ in pairs], [run for _, run in pairs])


def _simulate_runs(
    name: str, cycle: np.ndarray, case: tuple[str, bool] | None, rng: np.random.Generator, pack_charge: float | None
) -> list[Run]:
    """Return [nominal run] if `case` is None, else [anomalous run, control], or [] if the run is dropped."""
    ambient_c, charge = round(rng.uniform(10, 30), 1), round(rng.uniform(10, 100), 1)
    onset = round(round(rng.uniform(0.2, 0.8), 2) * len(cycle)) if case and case[1] else 0
    trimmed_rows = int(round(rng.uniform(0, 0.1), 2) * len(cycle))
    logs = [
        simulate_drive(cycle, ambient_c, charge, float(pack_charge or charge), physics, HEALTHY, onset)
        for physics in ([FAULTS[case[0]], HEALTHY] if case else [HEALTHY])
    ]
    if all(log[:, CHARGE_CHANNEL].min() <= 5 for log in logs) or (case and np.abs(logs[0] - logs[1]).mean() < 1):
        return []
    stem = f"{name}_{round(10 * ambient_c)}_{round(10 * charge)}_{case[0] if case else 'normal'}"
    suffixes = max(onset - trimmed_rows, 0), "control"
    return [(f"{stem}_{suffix}.mat", log[trimmed_rows:]) for suffix, log in zip(suffixes, logs)]


def _compute_channel_std(logs: Sequence[np.ndarray]) -> np.ndarray:
    row_count = sum(map(len, logs))
    mean = sum(log.sum(0, dtype=float) for log in logs) / row_count
    return np.sqrt(sum(np.square(log - mean).sum(0) for log in logs) / row_count).astype(np.float32)
