"""How often the tables' tests reject a true null hypothesis: python scripts/error_rates.py [TRIAL_COUNT]

Each trial simulates a default-protocol sweep, and goes through the code that builds the tables. The detectors are equal
over datasets, but their results are correlated within a dataset. Every family's rate should be at most about 5%.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import product

import numpy as np

from benchmark.ranking.entity_tests import build_entity_tests
from benchmark.ranking.entries import Entry, Estimate
from benchmark.ranking.statistics import ALPHA
from benchmark.ranking.tables import build_model_rankings, build_scoring_ranking
from benchmark.results.cells import GROUPS, Cell

DESIGNS = (4, 7, 4), (4, 2, 2), (5, 3, 2), (8, 2, 2), (7, 4, 3)  # datasets, models and scoring functions
ENTITY_COUNT = 15


def make_entry(names: tuple[str, ...], values: np.ndarray) -> Entry:
    empty: dict = {group: {} for group in GROUPS}
    data = {"entities": list(map(str, range(len(values)))), "differences": [], "simulated": True}
    cell = Cell("", "", "", 0, dict(zip(GROUPS, names)), empty, empty, {}, data, False, "errors", "done")
    cell.metrics, cell.per_entity = {"fc1": float(values.mean())}, {"fc1": values.tolist()}
    return Entry(*names, [cell])


def simulate_entries(rng: np.random.Generator, design: tuple[int, int, int], is_equal_per_dataset: bool) -> list[Entry]:
    """Models and scoring functions have an effect per entity, and unless `is_equal_per_dataset` per dataset too."""
    datasets, models, scorings = design
    shapes = (datasets, 1, 1), (datasets, models, 1), (datasets, 1, scorings), design
    values = sum(rng.normal(size=(*shape, ENTITY_COUNT)) for shape in shapes)
    values += 0 if is_equal_per_dataset else sum(rng.normal(size=(*shape, 1)) for shape in shapes)
    return [
        make_entry((f"d{dataset}", f"m{model}", f"s{scoring}", "top_k", "default"), values[dataset, model, scoring])
        for dataset, model, scoring in product(*map(range, design))
    ]


def list_rejections(rng: np.random.Generator, design: tuple[int, int, int]) -> Iterator[tuple[str, bool]]:
    """Yield each family of tests in one trial, and whether it made a false claim."""
    entries = simulate_entries(rng, design, is_equal_per_dataset=False)
    detectors, models = build_model_rankings(entries, "fc1")[:2]
    for name, ranking in {
        "scoring": build_scoring_ranking(entries, "fc1"),
        "detectors": detectors,
        "models": models,
    }.items():
        yield f"Friedman, {name}", ranking.comparison.p_value < ALPHA
        yield f"Hochberg, {name}", bool(ranking.comparison.is_worse.any())
    table = build_entity_tests(simulate_entries(rng, design, is_equal_per_dataset=True), "fc1")
    yield "Wilcoxon", any(isinstance(value, Estimate) and value.mean < ALPHA for row in table.rows for value in row)


def measure_error_rates(design: tuple[int, int, int], trial_count: int) -> dict[str, float]:
    rng, counts = np.random.default_rng(0), Counter[str]()
    for _ in range(trial_count):
        for family, is_rejected in list_rejections(rng, design):
            counts[family] += is_rejected
    return {family: count / trial_count for family, count in counts.items()}


if __name__ == "__main__":
    for design in DESIGNS:
        rates = measure_error_rates(design, int(sys.argv[1]) if sys.argv[1:] else 2000)
        print("{} datasets, {} models, {} scoring functions:".format(*design), flush=True)
        print(*(f"  {family}: {rate:.1%}" for family, rate in rates.items()), sep="\n", flush=True)
