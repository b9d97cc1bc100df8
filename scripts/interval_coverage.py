"""How often the 95% interval of a paired difference covers the truth: python scripts/interval_coverage.py [TRIAL_COUNT]

Each trial simulates two methods on one dataset. A result is the sum of the method's true mean, an entity effect that
both share, and the method's own effects of the entity, the seed and the pair of them.
"""

import sys
from typing import NamedTuple

import numpy as np

from benchmark.ranking.intervals import Samples

TRUE_DIFFERENCE = 0.05


class Design(NamedTuple):
    """The last three numbers are standard deviations."""

    entity_count: int
    seed_count: int
    entity_effect: float
    seed_effect: float
    noise: float
    is_skewed: bool = False  # exponential instead of normal entity effects


DESIGNS = {
    "27 entities, 5 seeds": Design(27, 5, 0.1, 0.01, 0.05),
    "55 entities, 3 seeds": Design(55, 3, 0.1, 0.01, 0.05),
    "6 entities, 3 seeds": Design(6, 3, 0.1, 0.01, 0.05),
    "27 entities, deterministic": Design(27, 1, 0.1, 0, 0),
    "27 entities, 5 seeds, skewed": Design(27, 5, 0.1, 0.01, 0.05, is_skewed=True),
    "27 entities, 5 seeds that dominate": Design(27, 5, 0.03, 0.05, 0.05),
    "27 entities, 5 seeds, noise only": Design(27, 5, 0, 0, 0.1),
    "1 entity, 5 seeds": Design(1, 5, 0, 0.02, 0),
    "27 entities, 2 seeds that dominate": Design(27, 2, 0.03, 0.05, 0.05),
}


def simulate_results(rng: np.random.Generator, design: Design, difference: float) -> np.ndarray:
    """Return values of shape [method, seed, entity]. The second method's true mean is higher by `difference`."""
    entity_shape = 2, 1, design.entity_count
    entity_effects = rng.exponential(size=entity_shape) - 1 if design.is_skewed else rng.normal(size=entity_shape)
    return (
        np.array([0, difference])[:, None, None]
        + rng.normal(0.5, 0.2, design.entity_count)
        + design.entity_effect * entity_effects
        + rng.normal(0, design.seed_effect, (2, design.seed_count, 1))
        + rng.normal(0, design.noise, (2, design.seed_count, design.entity_count))
    )


def measure_coverage(design: Design, trial_count: int) -> tuple[float, float]:
    """Return the coverage, and how often a true difference of the mean "detectable" size is detected."""
    rng = np.random.default_rng(0)
    trials = (list(simulate_results(rng, design, TRUE_DIFFERENCE)) for _ in range(trial_count))
    intervals = (Samples.from_values(values).estimate_differences(0) for values in trials)
    errors, half_widths, detectable = np.transpose(
        [(item.mean[1] - TRUE_DIFFERENCE, item.half_width[1], item.detectable_difference[1]) for item in intervals]
    )
    return float(np.mean(np.abs(errors) <= half_widths)), float(np.mean(detectable.mean() + errors > half_widths))


if __name__ == "__main__":
    for name, design in DESIGNS.items():
        coverage, power = measure_coverage(design, int(sys.argv[1]) if sys.argv[1:] else 2000)
        print(f"{name}: coverage {coverage:.1%}, power at the detectable difference {power:.0%}", flush=True)
