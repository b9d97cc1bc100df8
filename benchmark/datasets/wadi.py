"""WADI, iTrust's water distribution testbed (Ahmed et al. 2017), in its releases A1 and A2."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from benchmark.core.entity import Entity
from benchmark.core.names import normalize_name
from benchmark.core.sequences import Sequences, find_runs
from benchmark.datasets.base import Dataset, DatasetStatistics, find_file
from benchmark.datasets.swat import REQUEST_NOTICE, resolve_cause_names
from benchmark.readers.cells import Table
from benchmark.readers.headers import make_header_finder
from benchmark.readers.tables import read_table

FILE_NAMES = {
    "A1": ("WADI_14days.csv", "WADI_attackdata.csv"),
    "A2": ("WADI_14days_new.csv", "WADI_attackdataLABLE.csv"),
}
IGNORED_COLUMNS = ("row", "date", "time", "2_ls_001_al", "2_ls_002_al", "2_p_001_status", "2_p_002_status")
ATTACKS = (  # first row, last row, causes
    (5100, 6616, "1_MV_001_STATUS"),
    (59_050, 59_640, "1_FIT_001_PV"),
    (60_900, 62_640, "2_LT_002_PV 1_AIT_001_PV"),
    (63_040, 63_890, " ".join(f"2_MCV_{valve}01_CO" for valve in range(1, 7))),
    (70_770, 71_440, "2_MCV_101_CO 2_MCV_201_CO"),
    (74_897, 75_595, "1_AIT_002_PV 2_MV_003_STATUS"),
    (85_200, 85_780, "2_MCV_007_CO"),
    (147_300, 147_387, "1_P_006_STATUS"),
    (148_674, 149_480, "1_MV_001_STATUS"),
    (149_791, 150_420, "2_MCV_007_CO"),
    (151_140, 151_500, "2_MCV_007_CO"),
    (151_650, 151_852, ""),
    (152_160, 152_736, ""),
    (163_590, 164_220, "2_LT_002_PV 1_AIT_001_PV"),
)


@dataclass(frozen=True, kw_only=True)
class Wadi(Dataset):
    """One plant with 123 channels, sampled every second.

    Attributes:
        release: The release whose files are read. Garg et al. used A1.
        join: Whether the two recordings in A2's training file form one sequence.
    """

    directory_name = "wadi"
    origin = f"{REQUEST_NOTICE}. Garg et al. used release A1; for A2 set dataset.release=A2."
    window: PositiveInt | None = 30
    stride: PositiveInt | None = 10
    gauss_window: PositiveInt | None = 100_000
    kernel_sigma: NonNegativeFloat | None = 120
    release: Literal["A1", "A2"] = "A1"
    join: bool = False

    @property
    def expected_statistics(self) -> DatasetStatistics:
        training_rows, anomalous_rows = (1_209_601, 9948) if self.release == "A1" else (784_571, 9977)
        return DatasetStatistics(1, 123, training_rows, 172_801, anomalous_rows, 14)

    def list_files(self, root: Path) -> list[Path]:
        return [find_file(root, name) for name in FILE_NAMES[self.release]]

    def read_entities(self, root: Path) -> list[Entity]:
        normal_table, attack_table = map(_read_sensor_table, self.list_files(root))
        channels = tuple(name for name in normal_table.frame.columns if normalize_name(name) not in IGNORED_COLUMNS)
        sequence_starts = (
            np.flatnonzero(np.diff(normal_table.parse_numbers("row")) > (np.inf if self.join else 1000)) + 1
        )
        train = Sequences(normal_table.parse_values(channels), np.array([0, *sequence_starts, len(normal_table.frame)]))
        test = Sequences.from_arrays([attack_table.parse_values(channels)])
        labels = np.zeros(test.rows, bool)
        if self.release == "A2":
            labels = attack_table.parse_numbers(attack_table.frame.columns[-1]) == -1
        else:
            for first_row, last_row, _ in ATTACKS:
                labels[first_row : last_row + 1] = True
        cause_names = {
            int(start): channel_names
            for start, stop in zip(*find_runs(test.with_values(labels)))
            for first_row, last_row, channel_names in ATTACKS
            if start <= (first_row + last_row) // 2 < stop
        }
        unmatched = tuple(
            f"rows {first_row}-{last_row}"
            for first_row, last_row, _ in ATTACKS
            if not labels[(first_row + last_row) // 2 :][:1].any()
        )
        causes = resolve_cause_names(cause_names, channels)
        return [Entity("wadi", channels, train, test, labels, causes, rate_hz=1, unmatched_causes=unmatched)]


def _read_sensor_table(path: Path) -> Table:
    table = read_table(path, make_header_finder("row"))
    frame = table.frame.rename(columns=lambda name: name.rpartition("\\")[2])
    has_date = table.get_column("date").notna()  # A2's last two rows contain no measurements
    return Table(path, frame if has_date.all() else frame[has_date], table.decimal)
