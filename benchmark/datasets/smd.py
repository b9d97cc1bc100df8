"""The Server Machine Dataset (Su et al. 2019, MIT)."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import PositiveInt

from benchmark.core.entity import Entity
from benchmark.core.sequences import Sequences, find_runs
from benchmark.datasets.base import Dataset, DatasetStatistics, Downloads
from benchmark.datasets.download import load_checksums

COMMIT = "7fb0e0acf89ea49908896bcc9f9e80fcfff6baf4"
SUBDIRECTORIES = ("train", "test", "test_label", "interpretation_label")
MACHINES = [f"machine-{group}-{number + 1}" for group, size in ((1, 8), (2, 9), (3, 11)) for number in range(size)]


@dataclass(frozen=True, kw_only=True)
class Smd(Dataset):
    """28 machines with 38 metrics each, sampled every minute. Machines without a training file are skipped."""

    directory_name = "smd"
    origin = "It is the `ServerMachineDataset` directory of https://github.com/NetManAIOps/OmniAnomaly."
    expected_statistics = DatasetStatistics(28, 38, 708_405, 708_420, 29_444, 327)
    gauss_window: PositiveInt | None = 25_000

    def list_downloads(self) -> Downloads:
        base_url = f"https://raw.githubusercontent.com/NetManAIOps/OmniAnomaly/{COMMIT}/ServerMachineDataset"
        names, checksums = (
            [f"{subdirectory}/{machine}.txt" for machine in MACHINES for subdirectory in SUBDIRECTORIES],
            load_checksums(self.directory_name),
        )
        return {name: (f"{base_url}/{name}", checksums.get(name)) for name in names}

    def list_files(self, root: Path) -> list[Path]:
        return [
            root / subdirectory / f"{machine}.txt"
            for machine in self._list_present_machines(root) or MACHINES
            for subdirectory in SUBDIRECTORIES
        ]

    def _list_present_machines(self, root: Path) -> list[str]:
        return [machine for machine in MACHINES if (root / "train" / f"{machine}.txt").exists()]

    def read_entities(self, root: Path) -> list[Entity]:
        return [_read_machine(root, machine) for machine in self._list_present_machines(root)]


def _read_machine(root: Path, name: str) -> Entity:
    *array_paths, causes_path = (root / subdirectory / f"{name}.txt" for subdirectory in SUBDIRECTORIES)
    train, test, labels = (Sequences.from_arrays([np.loadtxt(path, delimiter=",")]) for path in array_paths)
    is_anomalous = labels.values == 1
    # Lines read "start-end:1,9,10". Some are out of order or match no event, so they are matched by start.
    lines = re.findall(r"(\d+)-(\d+):([\d,]+)", causes_path.read_text())
    channel_lists = {int(start): channel_list for start, _, channel_list in lines}
    causes = {
        start: tuple(int(channel) - 1 for channel in channel_lists[start].split(","))
        for start in find_runs(labels.with_values(is_anomalous))[0].tolist()
        if start in channel_lists
    }
    unmatched = tuple(f"rows {start}-{end}" for start, end, _ in lines if int(start) not in causes)
    channels = tuple(f"metric {index + 1}" for index in range(train.values.shape[1]))
    return Entity(
        name,
        channels,
        train,
        test,
        is_anomalous,
        causes,
        rate_hz=1 / 60,
        continues_training=True,
        unmatched_causes=unmatched,
    )
