"""Explain the cells outside the tolerance of Garg et al.'s values: python scripts/causes.py [skab|msl|smap ...]

Each experiment reproduces one unintended effect of the authors' setup, and evaluates those cells again with seed 0.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.decomposition import PCA

from benchmark.core.sequences import Sequences
from benchmark.datasets.loading import load
from benchmark.datasets.skab import Skab
from benchmark.models.projection import Projection
from benchmark.pipeline.components import build_component
from benchmark.pipeline.evaluation import DatasetEvaluator
from benchmark.pipeline.spec import RunSpec
from benchmark.ranking.entries import Estimate, build_entries, group_by
from benchmark.ranking.tables import Table
from benchmark.report.exports import format_markdown
from benchmark.report.published import OUTSIDE, PaperValue, match_paper_values
from benchmark.results.baselines import load_published_cells
from benchmark.results.cells import GROUPS
from benchmark.storage.catalog import get_default_data_dir
from benchmark.sweep.configuration import compose_config, resolve_group

DATA_DIR = Path(get_default_data_dir())
SKAB_DIRECTORY_INDICES = np.repeat([0, 1, 2], [14, 16, 4])  # of each test file: other, valve1, valve2
SHUFFLE_COUNT = 10
fit_exact_projection = Projection.fit


@cache
def compose_settings(dataset: str, *overrides: str) -> dict[str, Any]:
    config = compose_config(["protocol=paper", f"dataset={dataset}", *overrides])
    return {group: resolve_group(config, group) for group in GROUPS}


def shuffle_test_files(dataset: str, spec: RunSpec) -> Iterator[DatasetEvaluator]:
    """The authors concatenate each directory's files in the order in which the file system lists them."""
    (skab,), rng = load(Skab(), DATA_DIR)[0], np.random.default_rng(0)
    model, fit = spec.create_fitter().fit_entity(spec.preprocessor(skab), 0)
    for _ in range(SHUFFLE_COUNT):
        order = np.argsort(SKAB_DIRECTORY_INDICES + rng.random(len(SKAB_DIRECTORY_INDICES)))
        values, labels = (
            np.concatenate([parts[index][: len(parts[index]) // 100 * 100] for index in order])
            for parts in (list(skab.test), list(skab.test.with_values(skab.labels)))
        )
        entity = spec.preprocessor(replace(skab, test=Sequences.from_arrays([values]), labels=labels))
        yield DatasetEvaluator(spec, [entity], [replace(fit, test=model.all_errors(entity.test, entity.scored))])


def add_rounding_errors(dataset: str, spec: RunSpec) -> Iterator[DatasetEvaluator]:
    """The authors' components have rounding errors where ours are exactly 0, which splits tied scores."""

    def fit_by_full_svd(values: np.ndarray, variance: float, standardise: bool) -> Projection:
        """Use the solver that scikit-learn chose at the time of the paper."""
        exact = fit_exact_projection(values, variance, standardise)
        scaled = (values - exact.mean) / exact.scale
        if not scaled.any():
            return exact
        return replace(exact, components=PCA(variance, svd_solver="full").fit(scaled).components_)

    def fit_with_noise(values: np.ndarray, variance: float, standardise: bool) -> Projection:
        """Perturb every weight, since the linear algebra library determines which ones are rounded."""
        exact = fit_exact_projection(values, variance, standardise)
        return replace(exact, components=np.random.default_rng(0).normal(exact.components, 1e-16))

    entities = list(map(spec.preprocessor, load(build_component(compose_settings(dataset)["dataset"]), DATA_DIR)[0]))
    with patch.object(Projection, "fit", fit_by_full_svd if dataset == "msl" else fit_with_noise):
        fits = spec.create_fitter().fit_seed(entities, 0)
    yield DatasetEvaluator(spec, entities, fits)


def evaluate_paper_cell(value: PaperValue, evaluator: DatasetEvaluator) -> float:
    settings = compose_settings(value.dataset, f"scoring={value.scoring}", f"threshold={value.threshold or 'top_k'}")
    scoring, threshold = (build_component(settings[group]) for group in ("scoring", "threshold"))
    return evaluator.evaluate_pair(scoring, threshold).metrics[value.metric]


SKAB_MODELS = "raw_signal", "pca", "uae", "fc_ae", "lstm_ae", "tcn_ae", "lstm_vae", "beatgan", "nasa_lstm"
EXPERIMENTS = {
    "skab": (shuffle_test_files, SKAB_MODELS),
    "msl": (add_rounding_errors, ("pca", "lstm_ae")),
    "smap": (add_rounding_errors, ("pca",)),
}

if __name__ == "__main__":
    all_matches = match_paper_values(build_entries(load_published_cells("paper-*")))
    mismatches = group_by(
        (match for match in all_matches if match.status == OUTSIDE),
        lambda match: (match.paper_value.dataset, match.paper_value.model),
    )
    for dataset in sys.argv[1:] or EXPERIMENTS:
        (run_experiment, models), rows = EXPERIMENTS[dataset], []
        for model in (model for model in models if (dataset, model) in mismatches):
            evaluators = list(
                run_experiment(dataset, RunSpec.from_settings(compose_settings(dataset, f"model={model}")))
            )
            for match in mismatches[dataset, model]:
                value = match.paper_value
                changed = Estimate(fmean(evaluate_paper_cell(value, evaluator) for evaluator in evaluators))
                names = model, value.scoring, value.threshold, value.metric
                rows.append([*names, value.value, match.estimate, changed, value.classify_estimate(changed)])
        header = ["model", "scoring", "threshold", "metric", "paper", "ours", "changed", "tolerance"]
        print(
            format_markdown(Table(f"{dataset}: {run_experiment.__name__.replace('_', ' ')}", header, rows)), flush=True
        )
