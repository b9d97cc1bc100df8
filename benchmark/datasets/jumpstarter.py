"""Datasets 2 and 3 of JumpStarter (Ma et al. 2021, MIT). Its Dataset1 is SMD."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from benchmark.core.entity import Entity
from benchmark.core.sequences import Sequences
from benchmark.datasets.base import DatasetStatistics, Downloads
from benchmark.datasets.download import load_checksums
from benchmark.datasets.rounded_counts import RoundedCountsDataset

COMMIT = "b77022f1ee0b37decfb848fb1ced4707573c2529"
SERVICES = [f"service{number}" for number in range(30)]


@dataclass(frozen=True, kw_only=True)
class JumpStarter2(RoundedCountsDataset):
    """Thirty services with 19 metrics each, sampled every 5 minutes. Services without a training file are skipped."""

    directory_name = "jumpstarter"
    subdirectory_name: ClassVar[str] = "Dataset2"
    origin = "It is the `dataset` directory of https://github.com/NetManAIOps/JumpStarter."
    expected_statistics = DatasetStatistics(30, 19, 172_800, 216_000, 11_340, 78)
    count_tolerances: ClassVar[dict[str, int]] = {"anomalous_rows": 11}  # known as a percentage with two decimals

    def list_downloads(self) -> Downloads:
        base_url = f"https://raw.githubusercontent.com/NetManAIOps/JumpStarter/{COMMIT}/dataset"
        return {
            name: (f"{base_url}/{name}", checksum)
            for name, checksum in load_checksums(self.directory_name).items()
            if name.startswith(self.subdirectory_name)
        }

    def list_files(self, root: Path) -> list[Path]:
        services = self._list_present_services(root) or SERVICES
        return [path for service in services for path in self._list_service_files(root, service)]

    def read_entities(self, root: Path) -> list[Entity]:
        return [self._read_service(root, service) for service in self._list_present_services(root)]

    def _list_service_files(self, root: Path, service: str) -> list[Path]:
        return [root / self.subdirectory_name / split / f"{service}.csv" for split in ("train", "test", "test_label")]

    def _list_present_services(self, root: Path) -> list[str]:
        return [service for service in SERVICES if self._list_service_files(root, service)[0].exists()]

    def _read_service(self, root: Path, service: str) -> Entity:
        train, test, labels = (
            Sequences.from_arrays([np.loadtxt(path, delimiter=",")]) for path in self._list_service_files(root, service)
        )
        channels = tuple(f"metric {index + 1}" for index in range(train.values.shape[1]))
        return Entity(service, channels, train, test, labels.values == 1, rate_hz=1 / 300)


@dataclass(frozen=True, kw_only=True)
class JumpStarter3(JumpStarter2):
    subdirectory_name = "Dataset3"
    expected_statistics = DatasetStatistics(30, 19, 172_800, 216_000, 43_762, 118)
