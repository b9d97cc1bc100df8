"""Time dual_ref_knn, iforest and lof beside plain forms: python scripts/speed/classical_models.py [--cpu-time]

The input is simulated, in the shape of the largest SMD file of TSB-AD-M. Each time covers fitting and scoring.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from sklearn import ensemble, neighbors

from benchmark.core.entity import Entity
from benchmark.datasets.synthetic import Synthetic
from benchmark.models import dual_ref_knn
from benchmark.models.base import Model
from benchmark.models.estimator import Estimator
from benchmark.models.iforest import IsolationForest
from benchmark.models.lof import LocalOutlierFactor
from benchmark.models.neighbor_search import find_neighbors
from benchmark.preprocessing.preprocessor import Preprocessor


def simulate_entity(channel_count: int, train_rows: int, test_rows: int) -> Entity:
    (entity,) = Synthetic(channels=channel_count, train_rows=train_rows, test_rows=test_rows).read_entities(Path())
    return Preprocessor("z_score", hold_out_validation=False)(entity)


def search_with_cdist(queries: torch.Tensor, references: torch.Tensor, count: int, exclusion: None) -> np.ndarray:
    distances = (torch.cdist(block, references).topk(count, largest=False).values for block in queries.split(2048))
    return torch.cat(list(distances)).mean(1).double().numpy()


def search_with_products(queries: torch.Tensor, references: torch.Tensor, count: int, exclusion: None) -> np.ndarray:
    return find_neighbors(queries, references, count)[0].mean(1).double().numpy()


def measure_seconds(clock: Callable[[], float], model: Model, entity: Entity) -> float:
    started = clock()
    model.fit(entity.training, 0)
    model.errors(entity.test.values)
    return clock() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true", help="measure CPU time instead of wall-clock time")
    measure = partial(measure_seconds, time.process_time if parser.parse_args().cpu_time else time.perf_counter)
    for model in dual_ref_knn.DualRefKnn(), IsolationForest():  # loads the compiled code
        measure(model, simulate_entity(4, 300, 300))
    large, small = simulate_entity(38, 7174, 28_696), simulate_entity(4, 4000, 8000)

    def print_row(name: str, baseline_name: str, seconds: float, baseline_seconds: float) -> None:
        ratio = baseline_seconds / seconds
        print(f"| {name} | {baseline_name} | {seconds:.2f} | {baseline_seconds:.2f} | {ratio:.1f} |", flush=True)

    print("| Model | Plain form | Ours, s | Plain, s | Ratio |\n|---|---|--:|--:|--:|")
    forest = Estimator(ensemble.IsolationForest(n_estimators=25, max_features=0.8), window=100)
    print_row("iforest", "scikit-learn", measure(IsolationForest(), large), measure(forest, large))
    outlier_factor = Estimator(neighbors.LocalOutlierFactor(50))
    print_row("lof", "scikit-learn", measure(LocalOutlierFactor(), large), measure(outlier_factor, large))
    seconds = measure(dual_ref_knn.DualRefKnn(), small)
    for name, search in ("torch.cdist and topk", search_with_cdist), ("blocked products", search_with_products):
        with patch.object(dual_ref_knn, "compute_mean_distances", search):
            print_row("dual_ref_knn, 4 x 8,000", name, seconds, measure(dual_ref_knn.DualRefKnn(), small))


if __name__ == "__main__":
    main()
