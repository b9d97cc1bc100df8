"""TSB-AD-M, the multivariate part of the TSB-AD leaderboard (Liu and Paparrizos 2024). Each file is one entity."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import NonNegativeInt

from benchmark.core.entity import Entity
from benchmark.core.exceptions import InputError, MissingDataError
from benchmark.core.sequences import Sequences
from benchmark.datasets.autocorrelation import estimate_period
from benchmark.datasets.base import Dataset, Downloads, Scaling

ARCHIVE_NAME = "TSB-AD-M.zip"
ARCHIVE_URL = f"https://www.thedatum.org/datasets/{ARCHIVE_NAME}"
ARCHIVE_SHA256 = "7de86ac27f30eeb48d833bb061055670e3f3de07defd995cf2bd5db10ccc9a0d"  # as third parties report it
FILE_NAME = re.compile(r"(?P<number>\d{3})_(?P<source>[^_]+)_id_\d+_[^_]+_tr_(?P<training_rows>\d+)_1st_\d+(\.csv)?")
TUNING_FILE_NUMBERS = frozenset(
    [4, 11, 23, 28, 40, 49, 62, 72, 82, 90, 107, 113, 120, 126, 131, 140, 149, 164, 178, 195]
)
FILE_COUNTS = {"graded": 180, "tuning": 20, "all": 200}


@dataclass(frozen=True, kw_only=True)
class TsbAdM(Dataset):
    """The leaderboard's CSV files at any depth under the dataset's directory, or else those in its archive.

    Attributes:
        split: The files that the leaderboard grades, those that it reserves for tuning, or both.
        whole_file: Whether the test rows are the whole file, training prefix included, or only the rows after it.
        period_as_vus_buffer: Whether each file's VUS buffer is the period of its first channel instead of `vus_buffer`.
    """

    directory_name = "tsb_ad_m"
    origin = f"Download {ARCHIVE_URL}; it may stay zipped."
    context_rows: NonNegativeInt | None = 0
    scaling: Scaling = "z_score"  # the leaderboard does not clip values, which min_max would
    split: Literal["graded", "tuning", "all"] = "graded"
    whole_file: bool = False
    period_as_vus_buffer: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.period_as_vus_buffer and self.vus_buffer != Dataset.vus_buffer:
            raise InputError(f"dataset.vus_buffer={self.vus_buffer} needs dataset.period_as_vus_buffer=false")

    def list_downloads(self) -> Downloads:
        return {ARCHIVE_NAME: (ARCHIVE_URL, ARCHIVE_SHA256)}

    def list_files(self, root: Path) -> list[Path]:
        paths = [path for path in sorted(root.rglob("*.csv")) if FILE_NAME.fullmatch(path.name)]
        if selected_paths := [path for path in paths if self._is_selected(path.name)]:
            return selected_paths
        if paths and not (root / ARCHIVE_NAME).exists():
            raise MissingDataError(f"none of the {len(paths)} files in {root} is in dataset.split={self.split}")
        return [root / ARCHIVE_NAME]

    def read_entities(self, root: Path) -> list[Entity]:
        paths = self.list_files(root)
        if paths != [root / ARCHIVE_NAME]:
            return [self._read_file(path) for path in sorted(paths, key=lambda path: path.name)]
        try:
            with zipfile.ZipFile(paths[0]) as archive:
                members = (zipfile.Path(archive, name) for name in sorted(archive.namelist()))
                return [self._read_file(member) for member in members if self._is_selected(member.name)]
        except zipfile.BadZipFile as error:
            raise InputError(f"{paths[0]} is corrupt: {error}") from error

    def describe_differences(self, entities: list[Entity]) -> list[str]:
        if len(entities) >= (expected_count := FILE_COUNTS[self.split]):
            return []
        return [f"only {len(entities)} of its {expected_count} entities are present"]

    def _is_selected(self, file_name: str) -> bool:
        if not (match := FILE_NAME.fullmatch(file_name)):
            return False
        return self.split in ("all", "tuning" if int(match["number"]) in TUNING_FILE_NUMBERS else "graded")

    def _read_file(self, path: Path | zipfile.Path) -> Entity:
        match = FILE_NAME.fullmatch(path.name)
        assert match
        training_row_count = int(match["training_rows"])
        try:
            with path.open("rb") as file:
                frame = pd.read_csv(file, engine="pyarrow").astype(float).dropna()
        except ValueError as error:
            raise InputError(f"cannot parse {path}: {error}") from error
        if frame.columns[-1] != "Label" or not frame["Label"].isin([0, 1]).all():
            raise InputError(f"{path}: the last column must be 'Label', with the values 0 and 1")
        if len(frame) <= training_row_count:
            raise InputError(f"{path} has {len(frame)} complete rows, but its name has tr_{training_row_count}")
        labels = frame.pop("Label").to_numpy() == 1
        values, test_start = frame.to_numpy().copy(order="C"), 0 if self.whole_file else training_row_count
        anomalous_count = labels[:training_row_count].sum()
        return Entity(
            path.stem,
            tuple(frame.columns),
            Sequences.from_arrays([values[:training_row_count]]),
            Sequences.from_arrays([values[test_start:]]),
            labels[test_start:],
            notes=(f"{anomalous_count} training rows are labelled anomalous",) if anomalous_count else (),
            continues_training=not self.whole_file,
            vus_buffer=estimate_period(values[:, 0]) if self.period_as_vus_buffer else None,
        )
