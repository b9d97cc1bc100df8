"""PATH, the simulated powertrain dataset of Correia et al. 2024, and its preprocessing. Each fold is one entity."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, NonNegativeFloat, NonNegativeInt, PositiveInt
from scipy import signal

from benchmark.core.entity import Entity
from benchmark.core.exceptions import InputError
from benchmark.core.sequences import Sequences
from benchmark.datasets.autocorrelation import estimate_window
from benchmark.datasets.base import Dataset, Scaling, find_file
from benchmark.datasets.path_files import read_folds
from benchmark.datasets.simulator.campaign import FOLD_COUNT, Run

CHANNELS = (
    *("motor speed", "motor torque", "front axle torque", "rear axle torque", "state of charge", "battery current"),
    *("battery power", "front axle force", "rear axle force", "front axle speed", "rear axle speed"),
    *("accelerator pedal", "brake pedal", "battery temperature", "cooling pump power", "refrigerator power"),
)
ROOT_CAUSES = {  # channel indices, derived from the physics because the paper gives none
    "brakingregen": (1, 2, 3, 4, 5, 6, 12),
    "extwind": (1, 2, 3, 4, 5, 6, 7, 8, 11),
    "pumpspeed": (13, 14, 15),
    "torquereq": (11, 12),
    "wheeldiameter": (0, 1, 2, 3, 9, 10),
    "driverreaction": (1, 2, 3, 5, 6, 7, 8, 11, 12),
}
IS_NOMINAL_ONLY = {  # version -> (training split, test split)
    "unsupervised": (False, False),
    "semi_supervised": (True, False),
    "forecasting": (True, True),
}
SEQUENCE_COUNT, NOMINAL_SEQUENCE_COUNT = 3557, 3273
RATE_HZ, DECIMATION = 2, 5
LOW_PASS = signal.butter(1, RATE_HZ / 2, fs=RATE_HZ * DECIMATION)

type Version = Annotated[
    Literal["unsupervised", "semi_supervised", "forecasting"],
    BeforeValidator(lambda version: str(version).replace("-", "_")),
]


def parse_label(file_name: str, decimation: int = DECIMATION) -> tuple[str, int | None]:
    """Return a run's anomaly type and its first anomalous row after decimation, or ("normal", None)."""
    match = re.fullmatch(r".*_([a-z]+)_(\d+|control)(\.mat)?", file_name)
    if not match:
        raise InputError(f"file_name={file_name!r} does not end in _<label>_<start>.mat")
    if match[1] == "normal" or match[2] == "control":
        return "normal", None
    return match[1], int(match[2]) // decimation


def downsample_runs(run_lists: list[list[Run]]) -> list[list[Run]]:
    """Apply the causal low-pass filter and decimate from 10 Hz to 2 Hz. A run in several lists is filtered once."""
    downsampled: dict[int, np.ndarray] = {}
    for name, signals in (run for runs in run_lists for run in runs):
        if signals.shape[1:] != (len(CHANNELS),) or not len(signals):
            raise InputError(f"{name} has shape {signals.shape}, expected (time, {len(CHANNELS)})")
        if id(signals) not in downsampled:
            initial_state = signal.lfilter_zi(*LOW_PASS)[:, None] * signals[:1]
            filtered, _ = signal.lfilter(*LOW_PASS, signals, axis=0, zi=initial_state)
            downsampled[id(signals)] = filtered[::DECIMATION].astype(np.float32)
    return [[(name, downsampled[id(signals)]) for name, signals in runs] for runs in run_lists]


def build_fold_entity(fold_index: int, train_runs: list[Run], test_runs: list[Run]) -> Entity:
    """Return one fold. The training runs are shuffled, and the last fifth of them are the validation rows."""
    order = np.random.default_rng(1).permutation(len(train_runs))
    train = Sequences.from_arrays(train_runs[index][1] for index in order)
    test = Sequences.from_arrays(signals for _, signals in test_runs)
    labels, causes, anomaly_types = np.zeros(test.rows, bool), {}, []
    for (name, _), start, stop in zip(test_runs, test.bounds.tolist(), test.bounds[1:]):
        anomaly_type, onset = parse_label(name)
        anomaly_types.append(anomaly_type)
        if onset is not None:
            labels[start + onset : stop], causes[start + onset] = True, ROOT_CAUSES.get(anomaly_type, ())
    return Entity(
        f"fold-{fold_index}",
        CHANNELS,
        train,
        test,
        labels,
        causes,
        validation_start_index=int(train.bounds[-1 - max(1, round(len(train_runs) / 5))]),
        anomaly_types=tuple(anomaly_types),
        rate_hz=RATE_HZ,
    )


@dataclass(frozen=True, kw_only=True)
class Powertrain(Dataset):
    """The settings that the published PATH and its simulated counterpart share.

    Attributes:
        version: Which splits contain anomalous runs: both, the test split alone, or neither.
        fold: The index of the fold to load, or None for all three.
    """

    simulated = True
    window: PositiveInt | None = None
    stride: PositiveInt | None = None
    kernel_sigma: NonNegativeFloat | None = 10
    context_rows: NonNegativeInt | None = 0
    scaling: Scaling = "z_score"
    discrete: bool = True
    version: Version = "unsupervised"
    fold: Literal[0, 1, 2] | None = None

    @property
    def fold_indices(self) -> list[int]:
        return list(range(FOLD_COUNT)) if self.fold is None else [self.fold]

    def infer_settings(self, entities: list[Entity]) -> dict[str, Any]:
        window = max(estimate_window(fold.train.slice_rows(0, fold.training.validation_start)) for fold in entities)
        return {"window": window, "stride": window // 2}


@dataclass(frozen=True, kw_only=True)
class PublishedPath(Powertrain):
    """The files that the authors published."""

    directory_name = "path"
    origin = "Download PATH from https://doi.org/10.5281/zenodo.13255120; only its 1_postsim directory is needed."

    def list_files(self, root: Path) -> list[Path]:
        suffixes = ["_clean.pkl" if is_nominal else ".pkl" for is_nominal in IS_NOMINAL_ONLY[self.version]]
        return [
            find_file(root, split + suffix, f"{split}ing{suffix}") for split, suffix in zip(("train", "test"), suffixes)
        ]

    def read_entities(self, root: Path) -> list[Entity]:
        train_folds, test_folds = map(self._read_split, self.list_files(root))
        return list(map(build_fold_entity, self.fold_indices, train_folds, test_folds))

    def _read_split(self, path: Path) -> list[list[Run]]:
        folds = read_folds(path)
        if len(folds) != FOLD_COUNT:
            raise InputError(f"{path} contains {len(folds)} folds, expected {FOLD_COUNT}")
        return downsample_runs([folds[index] for index in self.fold_indices])

    def describe_differences(self, entities: list[Entity]) -> list[str]:
        if len(entities) < FOLD_COUNT:
            return [f"only {len(entities)} of its {FOLD_COUNT} folds"]
        count = sum(len(entity.test) for entity in entities)
        expected = NOMINAL_SEQUENCE_COUNT if self.version == "forecasting" else SEQUENCE_COUNT
        return [] if count == expected else [f"{count:,} test sequences, expected {expected:,}: not the published PATH"]
