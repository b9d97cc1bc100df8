"""A small simulated plant whose faults and their causes are known."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, get_args

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy.signal import lfilter

from benchmark.core.entity import Entity
from benchmark.core.exceptions import InputError
from benchmark.core.sequences import Sequences
from benchmark.datasets.base import Dataset

FaultType = Literal["spike", "drift", "stuck", "noise", "cross_channel"]
FAULTS: tuple[str, ...] = get_args(FaultType)
SENSOR_NOISE = 0.05
FAULT_ROWS = 60
SPIKE_ROWS = 3
MAX_VALUES = 2_000_000_000


def inject_fault(
    fault_type: str, signal: np.ndarray, normal_segment: np.ndarray, scale: float, rng: np.random.Generator
) -> np.ndarray:
    """Return a copy of `signal` with a fault.

    Args:
        fault_type: One of `FAULTS`.
        signal: A segment of one channel, of shape [time].
        normal_segment: Another normal segment of that channel and shape, which "cross_channel" blends in.
        scale: The channel's standard deviation.
        rng: The source of the fault's sign and noise.
    """
    direction, ramp = rng.choice([-1, 1]), np.linspace(0, 1, len(signal) + 1)[1:]
    if fault_type == "spike":
        return signal + direction * 3 * scale
    if fault_type == "drift":
        return signal + direction * 3 * scale * ramp
    if fault_type == "stuck":
        return np.full_like(signal, signal[0])
    if fault_type == "noise":
        return signal + rng.normal(0, 0.6 * scale, len(signal))
    # cross_channel: the values stay in their normal range, but lose their relation to the other channels.
    blend = np.sin(np.pi / 2 * np.minimum(1, 4 * np.minimum(ramp, 1 - ramp))) ** 2
    return signal + blend * (normal_segment - signal)


@dataclass(frozen=True, kw_only=True)
class Synthetic(Dataset):
    """Channels that are noisy linear mixtures of a few latent oscillations, with faults injected into the test rows.

    Attributes:
        entities: Number of independent plants.
        channels: Number of channels of each plant.
        train_rows: Number of rows in each training sequence.
        test_rows: Number of rows in each test sequence.
        sequences: Number of training sequences, and of test sequences.
        events: Number of faults in each test sequence.
        faults: One or several of `FAULTS`, which are used in turn, or "all".
        seed: Seed of the signals and the faults.
    """

    simulated = True
    window: PositiveInt | None = 32
    gauss_window: PositiveInt | None = 1000
    context_rows: NonNegativeInt | None = 32
    entities: PositiveInt = 1
    channels: PositiveInt = 6
    train_rows: Annotated[int, Field(ge=8)] = 2000
    test_rows: PositiveInt = 2000
    sequences: PositiveInt = 1
    events: NonNegativeInt = 5
    faults: Literal["all"] | FaultType | Annotated[Sequence[FaultType], Field(min_length=1)] = "all"
    seed: NonNegativeInt = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.test_rows < (min_test_rows := 12 * (self.events + 1)):
            raise InputError(f"test_rows={self.test_rows} is invalid: events={self.events} needs {min_test_rows} rows")
        value_count = self.entities * self.sequences * self.channels * (self.train_rows + self.test_rows)
        if value_count > MAX_VALUES:
            raise InputError(f"dataset=synthetic would have {value_count:,} values; at most {MAX_VALUES:,} are allowed")

    @property
    def fault_types(self) -> Sequence[str]:
        return FAULTS if self.faults == "all" else [self.faults] if isinstance(self.faults, str) else self.faults

    def read_entities(self, root: Path) -> list[Entity]:
        return [self._simulate_plant(index) for index in range(self.entities)]

    def _simulate_plant(self, index: int) -> Entity:
        rng = np.random.default_rng([self.seed, index])
        latent_count = min(8, max(1, self.channels // 3))
        periods, mixing = rng.uniform(25, 70, latent_count), rng.normal(size=(latent_count, self.channels))
        mixing /= np.linalg.norm(mixing, axis=0)

        def simulate_sequence(row_count: int) -> np.ndarray:
            frequency_noise = lfilter([0.1], [1, -0.98], rng.normal(size=(row_count, latent_count)), axis=0)
            phase = np.cumsum(2 * np.pi / periods * (1 + 0.3 * frequency_noise), axis=0) + rng.uniform(
                0, 2 * np.pi, latent_count
            )
            return np.sqrt(2) * np.sin(phase) @ mixing + rng.normal(0, SENSOR_NOISE, (row_count, self.channels))

        train, test = (
            Sequences.from_arrays(simulate_sequence(row_count) for _ in range(self.sequences))
            for row_count in (self.train_rows, self.test_rows)
        )
        labels = np.zeros(test.rows, bool)
        causes: dict[int, tuple[int, ...]] = {}
        event_spacing = self.test_rows // (self.events + 1)
        for offset in test.bounds[:-1].tolist():
            for event in range(self.events):
                fault_type, channel = (
                    self.fault_types[len(causes) % len(self.fault_types)],
                    int(rng.integers(self.channels)),
                )
                start = offset + (event + 1) * event_spacing + int(rng.integers(event_spacing // 3))
                rows = slice(
                    start, start + (SPIKE_ROWS if fault_type == "spike" else min(FAULT_ROWS, event_spacing // 3))
                )
                signal = test.values[rows, channel]
                # The oscillations are symmetric, so -signal is a normal segment.
                signal[:] = inject_fault(fault_type, signal, -signal, 1, rng)
                labels[rows], causes[start] = True, (channel,)
        channels = tuple(f"sensor {number + 1}" for number in range(self.channels))
        return Entity(f"plant-{index + 1}", channels, train, test, labels, causes, rate_hz=1)
