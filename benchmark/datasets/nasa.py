"""Telemetry of the SMAP satellite and the MSL rover (Hundman et al. 2018, NASA JPL)."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from pydantic import NonNegativeFloat

from benchmark.core.entity import Entity
from benchmark.core.sequences import Sequences
from benchmark.datasets.base import Dataset, DatasetStatistics, Downloads, find_file
from benchmark.datasets.download import list_checksummed_downloads
from benchmark.readers.headers import make_header_finder
from benchmark.readers.tables import read_table

COMMIT = "7ffb98d0c18189cc3d9ab732b4cb0278200a0af0"
LABELS_FILE_NAME = "labeled_anomalies.csv"


@dataclass(frozen=True, kw_only=True)
class Spacecraft(Dataset):
    """Channel 0 is telemetry and the rest are commands. Models read all channels, but only channel 0 is scored."""

    directory_name = "smap_msl"
    origin = "Get `train`, `test` and the labels through https://github.com/khundman/telemanom."
    spacecraft: ClassVar[str]
    kernel_sigma: NonNegativeFloat | None = 10

    def list_downloads(self) -> Downloads:
        # NASA's archive is no longer online. The checksums verify that this copy equals it.
        base_url = f"https://raw.githubusercontent.com/imperial-qore/TranAD/{COMMIT}/data/SMAP_MSL"
        return list_checksummed_downloads(base_url, self.directory_name)

    def list_files(self, root: Path) -> list[Path]:
        labels_path = find_file(root, LABELS_FILE_NAME)
        if not labels_path.exists():
            return [labels_path]
        array_root = next((path.parents[1] for path in root.rglob("train/*.npy")), root)  # nested in Kaggle's copy
        pairs = [
            [array_root / split / f"{name}.npy" for split in ("train", "test")]
            for name in self._read_event_lists(labels_path)
        ]
        present_pairs = [pair for pair in pairs if any(path.exists() for path in pair)] or pairs
        return [labels_path, *(path for pair in present_pairs for path in pair)]

    def _read_event_lists(self, labels_path: Path) -> dict[str, str]:
        """Return each entity's events as a JSON list of [first row, last row]."""
        table = read_table(labels_path, make_header_finder("chan_id"))
        rows = table.frame[table.get_column("spacecraft") == self.spacecraft]
        # P-2 is listed twice, and Garg et al. use the first.
        return dict(sorted(rows.drop_duplicates("chan_id")[["chan_id", "anomaly_sequences"]].to_numpy().tolist()))

    def read_entities(self, root: Path) -> list[Entity]:
        labels_path, *array_paths = self.list_files(root)
        events, entities = self._read_event_lists(labels_path), []
        for pair in zip(array_paths[::2], array_paths[1::2]):
            train, test = (Sequences.from_arrays([np.load(path)]) for path in pair)
            labels = np.zeros(test.rows, bool)
            for first_row, last_row in json.loads(events[pair[0].stem]):
                labels[first_row : last_row + 1] = True
            channels = ("telemetry", *(f"command {index}" for index in range(1, train.values.shape[1])))
            entities.append(Entity(pair[0].stem, channels, train, test, labels, scored=(0,)))
        return entities


class Smap(Spacecraft):
    spacecraft = "SMAP"
    expected_statistics = DatasetStatistics(54, 25, 138_004, 435_826, 55_922, 68)


class Msl(Spacecraft):
    spacecraft = "MSL"
    expected_statistics = DatasetStatistics(27, 55, 58_317, 73_729, 7766, 36)
