"""SWaT, iTrust's water treatment testbed (Goh et al. 2016), as recorded in December 2015."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from benchmark.core.entity import Entity
from benchmark.core.exceptions import InputError
from benchmark.core.names import normalize_name
from benchmark.core.sequences import Sequences, find_runs
from benchmark.datasets.base import Dataset, DatasetStatistics, find_file
from benchmark.readers.headers import make_header_finder
from benchmark.readers.tables import read_table

REQUEST_NOTICE = "Request it at https://www.sutd.edu.sg/itrust/request-for-datasets/ (its terms forbid redistribution)"
LABEL_COLUMN = "normal/attack"
LONG_ATTACK_ROWS = slice(228_379, 263_729)  # Garg et al. delete these rows of an attack that lasts ten hours
CAUSES = [  # the attacked channels of each event, in order
    "MV101",
    "P102",
    "LIT101",
    "",
    "AIT202",
    "LIT301",
    "DPIT301",
    "FIT401",
    "",
    "MV304",
    "MV303",
    "LIT301",
    "MV303",
    "AIT504",
    "AIT504",
    "MV101 LIT101",
    "UV401 AIT502 P501",
    "P602 DPIT301 MV302",
    "P203 P205",
    "LIT401 P401",
    "P101 LIT301",
    "P302 LIT401",
    "P201 P203 P205",
    "LIT101 P101 MV201",
    "LIT401",
    "LIT301",
    "LIT101",
    "P101",
    "P101 P102",
    "LIT101",
    "P501 FIT502",
    "AIT402 AIT502",
    "FIT401 AIT502",
    "FIT401",
    "LIT301",
]


@dataclass(frozen=True, kw_only=True)
class Swat(Dataset):
    """One plant with 51 channels.

    Attributes:
        shorten_long_attack: Whether to delete most rows of a ten-hour attack, as Garg et al. do.
    """

    directory_name = "swat"
    origin = (
        f"{REQUEST_NOTICE}, and take SWaT_Dataset_Normal_v1 and SWaT_Dataset_Attack_v0 (xlsx or CSV) of December 2015."
    )
    stride: PositiveInt | None = 10
    gauss_window: PositiveInt | None = 100_000
    kernel_sigma: NonNegativeFloat | None = 120
    shorten_long_attack: bool = True

    @property
    def expected_statistics(self) -> DatasetStatistics:
        return DatasetStatistics(
            1, 51, 495_000, *((414_569, 19_272) if self.shorten_long_attack else (449_919, 54_621)), 35
        )

    def list_files(self, root: Path) -> list[Path]:
        stems = ["SWaT_Dataset_Normal_v1", "SWaT_Dataset_Normal_v0"], ["SWaT_Dataset_Attack_v0"]
        files = [
            find_file(root, *(stem + suffix for stem in alternatives for suffix in (".xlsx", ".csv")))
            for alternatives in stems
        ]
        if not files[1].exists() and find_file(root, "attack.csv", "merged.csv").exists():
            raise InputError(f"{root} contains Kaggle's copy, whose rows are regrouped by label. {self.origin}")
        return files

    def read_entities(self, root: Path) -> list[Entity]:
        normal_path, attack_path = self.list_files(root)
        table = read_table(normal_path, make_header_finder("timestamp"))
        channels = tuple(
            name for name in table.frame.columns if normalize_name(name) not in ("timestamp", LABEL_COLUMN)
        )
        first_row = 1800 if normal_path.stem.lower().endswith("v0") else 0  # v0 starts 30 minutes before v1
        train = table.parse_values(channels)[first_row:]
        table = read_table(attack_path, make_header_finder("timestamp"))
        label_texts = table.get_column(LABEL_COLUMN).str.replace(" ", "").str.lower()  # 37 rows say "A ttack"
        if (is_invalid := ~label_texts.isin(["normal", "attack"])).any():
            raise table.make_cell_error(table.get_column(LABEL_COLUMN)[is_invalid], "is neither Normal nor Attack")
        test, labels = table.parse_values(channels), (label_texts == "attack").to_numpy(bool)
        if self.shorten_long_attack and len(labels) == 449_919:
            test, labels = np.delete(test, LONG_ATTACK_ROWS, 0), np.delete(labels, LONG_ATTACK_ROWS)
        starts = find_runs(Sequences.from_arrays([labels]))[0].tolist()
        causes = resolve_cause_names(dict(zip(starts, CAUSES)), channels) if len(starts) == len(CAUSES) else {}
        unmatched = () if causes else (f"all {len(CAUSES)} attacks, since the labels contain {len(starts)} events",)
        splits = Sequences.from_arrays([train]), Sequences.from_arrays([test])
        return [Entity("swat", channels, *splits, labels, causes, rate_hz=1, unmatched_causes=unmatched)]


def resolve_cause_names(names: dict[int, str], channels: tuple[str, ...]) -> dict[int, tuple[int, ...]]:
    """Convert each event's space-separated channel names to indices. Events without a name are omitted."""
    channel_indices = {normalize_name(name): index for index, name in enumerate(channels)}
    return {
        start: tuple(channel_indices[normalize_name(name)] for name in channel_names.split())
        for start, channel_names in names.items()
        if channel_names
    }
