"""BATADAL, a simulated water network under attack (Taormina et al. 2018, CC BY 4.0)."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from benchmark.core.entity import Entity
from benchmark.core.sequences import Sequences
from benchmark.datasets.base import Dataset, DatasetStatistics, Downloads
from benchmark.datasets.download import load_checksums

OFFICIAL_URL = "https://raw.githubusercontent.com/scy-phy/www.batadal.net/68567278b7d7114c6c302697e148e55f4c7726dc/data"
# The first author's copies have the official values and label all 14 attacks, which the official files do not.
LABELLED_URL = "https://raw.githubusercontent.com/rtaormina/aeed/7851be0ed47fab100bd5a90f5c283cd2dd4fab2f/data"
FILE_URLS = {
    "BATADAL_dataset03.csv": f"{OFFICIAL_URL}/BATADAL_dataset03.csv",
    "aeed/dataset04.csv": f"{LABELLED_URL}/dataset04.csv",
    "aeed/test_dataset.csv": f"{LABELLED_URL}/test_dataset.csv",
}


@dataclass(frozen=True, kw_only=True)
class Batadal(Dataset):
    """One year of hourly training rows, and two test sequences with seven attacks each."""

    directory_name = "batadal"
    origin = (
        "The training file is in `data` of https://github.com/scy-phy/www.batadal.net. The two test files, which go "
        "under `aeed`, are in `data` of https://github.com/rtaormina/aeed."
    )
    simulated = True
    expected_statistics = DatasetStatistics(1, 43, 8761, 6266, 899, 14)

    def list_downloads(self) -> Downloads:
        return {name: (FILE_URLS[name], checksum) for name, checksum in load_checksums(self.directory_name).items()}

    def list_files(self, root: Path) -> list[Path]:
        return [root / name for name in FILE_URLS]

    def read_entities(self, root: Path) -> list[Entity]:
        train_frame, *test_frames = map(pd.read_csv, self.list_files(root))
        channels = train_frame.columns.drop(["DATETIME", "ATT_FLAG"])
        train, test = (
            Sequences.from_arrays(frame[channels].to_numpy(float) for frame in frames)
            for frames in ([train_frame], test_frames)
        )
        labels = pd.concat(frame["ATT_FLAG"] for frame in test_frames).to_numpy(float) == 1
        return [Entity("batadal", tuple(channels), train, test, labels, rate_hz=1 / 3600)]
