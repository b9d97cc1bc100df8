"""SKAB, a water circulation testbed (Katser and Kozitsin, GPL-3.0), in its two releases."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from benchmark.core.entity import Entity
from benchmark.core.sequences import Sequences
from benchmark.datasets.base import Dataset, DatasetStatistics, Downloads
from benchmark.datasets.download import list_checksummed_downloads, load_checksums
from benchmark.readers.headers import make_header_finder
from benchmark.readers.tables import read_table

CHANNELS = (
    *("Accelerometer1RMS", "Accelerometer2RMS", "Current", "Pressure"),
    *("Temperature", "Thermocouple", "Voltage", "Volume Flow RateRMS"),
)


@dataclass(frozen=True, kw_only=True)
class Skab(Dataset):
    """The release of January 2021, which Garg et al. used.

    Attributes:
        join: Whether to concatenate the test files, each truncated to a multiple of 100 rows, as Garg et al. do.
    """

    directory_name = "skab"
    commit: ClassVar[str] = "8723346f76678e30bd72027d70886c8762816001"
    origin = f"It is the `data` directory of https://github.com/waico/SKAB at commit {commit}."
    gauss_window: PositiveInt | None = 100
    join: bool = False

    @property
    def expected_statistics(self) -> DatasetStatistics:
        return (
            DatasetStatistics(1, 8, 9401, 35_600, 13_065, 34)
            if self.join
            else DatasetStatistics(1, 8, 9401, 37_459, 13_241, 34)
        )

    def list_downloads(self) -> Downloads:
        base_url = f"https://raw.githubusercontent.com/waico/SKAB/{self.commit}/data"
        return list_checksummed_downloads(base_url, self.directory_name)

    def list_files(self, root: Path) -> list[Path]:
        """Return the training file, then the test files in order."""
        return [root / name for name in load_checksums(self.directory_name)]

    def read_entities(self, root: Path) -> list[Entity]:
        train, *test_tables = (read_table(path, make_header_finder("datetime")) for path in self.list_files(root))
        parts = [table.parse_values([*CHANNELS, "anomaly"]) for table in test_tables]
        test = Sequences.from_arrays(
            [np.concatenate([part[: len(part) // 100 * 100] for part in parts])] if self.join else parts
        )
        values, labels = test.with_values(test.values[:, :-1]), test.values[:, -1] == 1
        return [
            Entity("skab", CHANNELS, Sequences.from_arrays([train.parse_values(CHANNELS)]), values, labels, rate_hz=1)
        ]


@dataclass(frozen=True, kw_only=True)
class Skab2022(Skab):
    """The release of 2022."""

    directory_name = "skab_2022"
    commit = "b2c0d46c2971dcbfe71e26087b6d231998bb91c2"
    origin = f"It is the `data` directory of https://github.com/waico/SKAB at commit {commit}."

    @property
    def expected_statistics(self) -> DatasetStatistics:
        return (
            DatasetStatistics(1, 8, 9405, 35_600, 12_872, 34)
            if self.join
            else DatasetStatistics(1, 8, 9405, 37_401, 13_067, 34)
        )
