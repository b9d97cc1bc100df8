"""PATH-like data from this package's own simulator."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from benchmark.core.entity import Entity
from benchmark.core.exceptions import InputError
from benchmark.datasets.path import IS_NOMINAL_ONLY, Powertrain, build_fold_entity, downsample_runs
from benchmark.datasets.simulator.campaign import Campaign, select_nominal_runs, simulate_campaign
from benchmark.datasets.simulator.cycles import generate_cycle, resample_to_log_rate
from benchmark.datasets.simulator.vehicle import LOG_HZ
from benchmark.readers.headers import find_header
from benchmark.readers.tables import read_table

MAX_STEPS = 300_000_000  # six times PATH, which takes 19 GB
SPEED_UNITS = {"mps": ("m/s|mps", 1), "kmh": ("km/?h|kph", 1 / 3.6), "mph": ("mph", 0.44704)}  # pattern, m/s


@dataclass(frozen=True, kw_only=True)
class SimulatedPath(Powertrain):
    """Runs of the simulated vehicle, preprocessed as PATH is.

    Attributes:
        cycles: Number of random drive cycles.
        longest_s: Upper bound of a random cycle's target duration, in seconds.
        nominal: Number of runs without a fault for each cycle.
        anomalous: Number of runs with a fault for each cycle.
        cycle_files: A CSV file of time and speed, or a directory of such files, that replaces the random cycles.
        speed_unit: The unit of speed in `cycle_files`, if their headers do not state it.
        fixed_pack_charge: The pack's initial charge in percent, whatever charge is logged. The original uses 75.
        seed: Seed of the cycles, the runs and the folds.
    """

    origin = "dataset.cycle_files must be a CSV file of time and speed, or a directory of such files."
    cycles: PositiveInt = 12
    longest_s: Annotated[float, Field(ge=30, le=86_400)] = 1200
    nominal: PositiveInt = 40
    anomalous: NonNegativeInt = 4
    cycle_files: str | Path | None = None
    speed_unit: Literal["mps", "kmh", "mph"] | None = None
    fixed_pack_charge: Annotated[float, Field(ge=10, le=100)] | None = None
    seed: NonNegativeInt = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_step_count(self.cycles * self.longest_s * LOG_HZ)

    def list_files(self, root: Path) -> list[Path]:
        if self.cycle_files is None:
            return []
        path = Path(self.cycle_files).expanduser()
        return sorted(path.glob("*.[cC][sS][vV]")) or [path]

    def simulate_campaign(self) -> Campaign:
        """Return all runs at 10 Hz, before preprocessing."""
        if paths := self.list_files(Path()):
            cycles = [read_cycle(path, self.speed_unit) for path in paths]
            self._check_step_count(sum(map(len, cycles)))
        else:
            cycles = [generate_cycle(np.random.default_rng([self.seed, n]), self.longest_s) for n in range(self.cycles)]
        named_cycles = {f"SIM{index + 1}": cycle for index, cycle in enumerate(cycles)}
        return simulate_campaign(named_cycles, self.nominal, self.anomalous, self.seed, self.fixed_pack_charge)

    def read_entities(self, root: Path) -> list[Entity]:
        folds = self.simulate_campaign().split_into_folds(self.seed)
        splits = downsample_runs(
            [
                select_nominal_runs(runs) if is_nominal_only else runs
                for index in self.fold_indices
                for runs, is_nominal_only in zip(folds[index], IS_NOMINAL_ONLY[self.version])
            ]
        )
        del folds  # frees the 10 Hz signals
        return list(map(build_fold_entity, self.fold_indices, splits[::2], splits[1::2]))

    def _check_step_count(self, cycle_step_count: float) -> None:
        if (step_count := cycle_step_count * (self.nominal + 2 * self.anomalous)) > MAX_STEPS:
            raise InputError(
                f"the simulation has {step_count:,.0f} steps and is limited to {MAX_STEPS:,}; reduce dataset.cycles, "
                "dataset.longest_s, dataset.nominal or dataset.anomalous"
            )


def read_cycle(path: Path, unit: str | None) -> np.ndarray:
    """Return a drive cycle in m/s at 10 Hz. If `unit` is None, the header of the speed column must state it."""
    table = read_table(path, find_header)
    names = list(table.frame.columns)
    time_column = next((name for name in names if re.search("time|sec", name, re.I)), names[0])
    other_names = [name for name in names if name != time_column]
    speed_column = next((name for name in other_names if re.search("speed|vel|mp[sh]|km/?h|kph", name, re.I)), None)
    if not speed_column and len(other_names) != 1:
        raise InputError(f"{path} needs a column of time in seconds and one named speed; it has {', '.join(names)}")
    speed_column = speed_column or other_names[0]
    unit = unit or next(
        (name for name, (pattern, _) in SPEED_UNITS.items() if re.search(pattern, speed_column, re.I)), None
    )
    if not unit:
        raise InputError(f"{path}: {speed_column!r} states no unit; set dataset.speed_unit to {', '.join(SPEED_UNITS)}")
    seconds, speeds = table.parse_numbers(time_column), table.parse_numbers(speed_column) * SPEED_UNITS[unit][1]
    if (is_invalid := ~(np.diff(seconds, prepend=-np.inf) > 0)).any():
        raise table.make_cell_error(table.get_column(time_column)[is_invalid], "is not later than the previous time")
    if (is_invalid := ~((speeds >= 0) & (speeds <= 70))).any():
        raise table.make_cell_error(table.get_column(speed_column)[is_invalid], "is outside the range 0 to 70 m/s")
    if not 10 <= seconds[-1] - seconds[0] <= 86_400:
        raise InputError(f"{path} lasts {seconds[-1] - seconds[0]:g} s; a cycle must last from 10 s to 86,400 s")
    return resample_to_log_rate(seconds, speeds)
