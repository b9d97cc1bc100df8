"""Random drive cycles, composed of trips from standstill to standstill. Speeds are in m/s."""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter

from benchmark.datasets.simulator.vehicle import LOG_HZ

MIN_DURATION_S = 240
# Ranges of the cruise speed (m/s) and duration (s) on urban roads, rural roads and motorways.
ROAD_TYPES = (((5, 15), (5, 40)), ((15, 25), (30, 150)), ((25, 36), (100, 400)))


def resample_to_log_rate(seconds: np.ndarray, speeds: np.ndarray) -> np.ndarray:
    """Interpolate `speeds`, sampled at the ascending times `seconds`, linearly to 10 Hz."""
    return np.interp(seconds[0] + np.arange(int((seconds[-1] - seconds[0]) * LOG_HZ)) / LOG_HZ, seconds, speeds)


def generate_cycle(rng: np.random.Generator, max_duration_s: float) -> np.ndarray:
    """Return speeds at 10 Hz. Whole trips are added until a random duration of up to `max_duration_s` is reached."""
    duration_s = rng.uniform(min(MIN_DURATION_S, max_duration_s), max_duration_s)
    road_probabilities = rng.dirichlet([3, 2, 1])
    speeds = np.zeros(0)
    while len(speeds) < duration_s:
        speeds = np.concatenate(
            [speeds, _generate_trip(rng, *ROAD_TYPES[rng.choice(len(ROAD_TYPES), p=road_probabilities)])]
        )
    smoothed = uniform_filter1d(np.pad(speeds, (0, 3)), 5, mode="constant").clip(0)
    return resample_to_log_rate(np.arange(len(smoothed)), smoothed)


def _generate_trip(
    rng: np.random.Generator, speed_range: tuple[int, int], duration_range_s: tuple[int, int]
) -> np.ndarray:
    def make_ramp(top_speed: float, acceleration: float) -> np.ndarray:
        return top_speed * (1 - np.cos(np.linspace(0, np.pi, max(2, round(top_speed / acceleration))))) / 2

    cruise = rng.uniform(*speed_range) * (
        1 + lfilter([1], [1, -0.95], rng.normal(0, 0.02, round(rng.uniform(*duration_range_s))))
    )
    rise, fall = make_ramp(cruise[0], rng.uniform(0.4, 1)), make_ramp(cruise[-1], rng.uniform(0.5, 1.2))[::-1]
    return np.concatenate([np.zeros(round(rng.uniform(3, 25))), rise, cruise, fall])
