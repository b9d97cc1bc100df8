"""Pooled Server Metrics (Abdulaal et al. 2021, CC BY 4.0)."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import pandas as pd

from benchmark.core.entity import Entity
from benchmark.core.exceptions import InputError
from benchmark.core.sequences import Sequences
from benchmark.datasets.base import DatasetStatistics, Downloads
from benchmark.datasets.rounded_counts import RoundedCountsDataset

COMMIT = "948e61eb579815ff2a6bce721332d8220d59ca47"
FILE_NAMES = "train.csv", "test.csv", "test_label.csv"
TIME_COLUMN = "timestamp_(min)"


@dataclass(frozen=True, kw_only=True)
class Psm(RoundedCountsDataset):
    """One entity with 25 metrics, sampled every minute. The training rows have missing values."""

    directory_name = "psm"
    origin = "It is the `data` directory of https://github.com/eBay/RANSynCoders."
    expected_statistics = DatasetStatistics(1, 25, 132_500, 87_841, 24_385, 72)
    count_tolerances: ClassVar[dict[str, int]] = {"training_rows": 50, "anomalous_rows": 5}

    def list_downloads(self) -> Downloads:
        base_url = f"https://raw.githubusercontent.com/eBay/RANSynCoders/{COMMIT}/data"
        return {name: (f"{base_url}/{name}", None) for name in FILE_NAMES}

    def list_files(self, root: Path) -> list[Path]:
        return [root / name for name in FILE_NAMES]

    def read_entities(self, root: Path) -> list[Entity]:
        train_frame, test_frame, label_frame = (
            pd.read_csv(path, index_col=TIME_COLUMN) for path in self.list_files(root)
        )
        if not label_frame.index.equals(test_frame.index):
            raise InputError(f"{root}: test.csv and test_label.csv differ in their {TIME_COLUMN} column")
        channels = train_frame.columns
        train, test = (Sequences.from_arrays([frame[channels].to_numpy(float)]) for frame in (train_frame, test_frame))
        return [
            Entity(
                "psm",
                tuple(channels),
                train,
                test,
                label_frame["label"].to_numpy(float) == 1,
                rate_hz=1 / 60,
                continues_training=bool(0 <= test_frame.index[0] - train_frame.index[-1] <= 1),
            )
        ]
