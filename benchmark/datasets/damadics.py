"""DAMADICS, actuators of the Lublin sugar factory (Bartyś et al. 2006), with the rows that Garg et al. use."""

from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from benchmark.core.entity import Entity
from benchmark.core.exceptions import InputError
from benchmark.core.sequences import Sequences
from benchmark.datasets.base import Dataset, DatasetStatistics, Downloads, find_file

SECONDS_PER_DAY = 86_400
TRAINING_DAYS = (3, 4, 5, 6, 7, 8)  # of November 2001
FAULTS = {  # test day -> first second, last second, first and last causal channel
    9: [
        (57275, 57550, 4, 6),
        (58520, 58625, 4, 6),
        (58830, 58930, 4, 6),
        (60650, 60700, 26, 28),
        (60870, 60960, 26, 28),
    ],
    17: [
        *[(53780, 53794, 16, 17), (54193, 54215, 16, 17), (54600, 54700, 4, 6), (55482, 55517, 19, 21)],
        *[(55977, 56015, 19, 21), (56670, 56770, 4, 6), (57030, 57072, 19, 21), (57475, 57530, 25, 28)],
        *[(57675, 57800, 25, 28), (58150, 58325, 25, 28)],
    ],
    20: [(37780, 38400, 1, 3), (44400, SECONDS_PER_DAY - 1, 16, 16)],
}
TRAINING_START, TEST_START, TEST_STOP = 10_800, 45_000, 3 * SECONDS_PER_DAY - 41_398
CHANNELS = (
    "P51_05 P51_06 T51_01 F51_01 LC51_03CV LC51_03X LC51_03PV TC51_05 T51_08 D51_01 D51_02 F51_02 PC51_01 T51_06 "
    "P51_03 T51_07 P57_03 P57_04 T57_03 FC57_03PV FC57_03CV FC57_03X P74_00 P74_01 T74_00 F74_00 LC74_20CV LC74_20X "
    "LC74_20PV F74_30 P74_30 T74_30"
)
ARCHIVES = {
    "Lublin_all_data_part1.zip": ("163/817", "4fea6d279b1077bc51a15a21170144125e9e973214de57b1f8b622e16ba774a3"),
    "Lublin_all_data_part2.zip": ("164/821", "5e23c3b0e5adcb50541704024846d54f33bc374e1fd36f50b1043a663dfba803"),
    "Lublin_all_data_part3.zip": ("165/825", "2e961f290e3a7fdd3ebf3e2688af207cd1affef065aae13e3fb68755f7ee9628"),
    "Lublin_all_data_part4.zip": ("166/829", "d8a61f82c3b66df5f566bc8c78060db678cc886ab94f4059bab5de3b68784cf2"),
}


@dataclass(frozen=True, kw_only=True)
class Damadics(Dataset):
    """Six training days and three test days of November 2001, sampled every second.

    Attributes:
        join: Whether consecutive days form one sequence.
    """

    directory_name = "damadics"
    origin = "Get the four Lublin_all_data archives from https://iair.mchtr.pw.edu.pl/Damadics; they may stay zipped."
    expected_statistics = DatasetStatistics(1, 32, 507_600, 172_802, 2564, 17)
    stride: PositiveInt | None = 10
    gauss_window: PositiveInt | None = 100_000
    kernel_sigma: NonNegativeFloat | None = 5
    join: bool = False

    def list_downloads(self) -> Downloads:
        base_url = "https://iair.mchtr.pw.edu.pl/content/download"
        return {
            name: (f"{base_url}/{resource_id}/file/{name}", checksum)
            for name, (resource_id, checksum) in ARCHIVES.items()
        }

    def list_files(self, root: Path) -> list[Path]:
        day_paths = [find_file(root, _get_day_file_name(day)) for day in (*TRAINING_DAYS, *FAULTS)]
        return day_paths if all(path.exists() for path in day_paths) else [root / name for name in ARCHIVES]

    def read_entities(self, root: Path) -> list[Entity]:
        files = self.list_files(root)
        train = Sequences.from_arrays(_read_day(files, day) for day in TRAINING_DAYS)
        test = Sequences.from_arrays(_read_day(files, day) for day in FAULTS)
        train, test = train.slice_rows(TRAINING_START, train.rows), test.slice_rows(TEST_START, TEST_STOP)
        labels, causes = np.zeros(test.rows, bool), {}
        for index, faults in enumerate(FAULTS.values()):
            midnight = index * SECONDS_PER_DAY - TEST_START
            for first_second, last_second, first_channel, last_channel in faults:
                labels[midnight + first_second : midnight + last_second + 1] = True
                causes[midnight + first_second] = tuple(range(first_channel, last_channel + 1))
        if self.join:
            train, test = train.join_all(), test.join_all()
        return [Entity("damadics", tuple(CHANNELS.split()), train, test, labels, causes, rate_hz=1)]


def _get_day_file_name(day: int) -> str:
    return f"{day:02}112001.txt"


def _read_day(files: list[Path], day: int) -> np.ndarray:
    values = np.loadtxt(_read_file_bytes(files, _get_day_file_name(day)).splitlines(), ndmin=2)
    if values.shape != (SECONDS_PER_DAY, 33):
        raise InputError(f"{_get_day_file_name(day)} has shape {values.shape}, expected {(SECONDS_PER_DAY, 33)}")
    return values[:, 1:]


def _read_file_bytes(files: list[Path], name: str) -> bytes:
    for path in files:
        if path.name.lower() == name:
            return path.read_bytes()
        if path.suffix == ".zip":
            try:
                with ZipFile(path) as archive:
                    for member in archive.namelist():
                        if Path(member).name == name:
                            return archive.read(member)
            except BadZipFile as error:
                raise InputError(f"{path} is corrupt: {error}") from error
    raise InputError(f"no archive in {files[0].parent} contains {name}")
