"""Each model's peak memory on a WADI-shaped input.

Every array has its full size. To save days of computation, a network trains on three batches, and at inference its
output for one chunk is reused for all the others of that shape.
"""

import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measuring import WADI, run_in_subprocess
from training import LIGHT

from benchmark.datasets.loading import load
from benchmark.datasets.synthetic import Synthetic
from benchmark.models.neural import NeuralModel
from benchmark.pipeline.components import build_component
from benchmark.pipeline.evaluation import DatasetEvaluator
from benchmark.pipeline.fitting import Fitter
from benchmark.pipeline.spec import RunSpec
from benchmark.preprocessing.preprocessor import Preprocessor
from benchmark.ranking.tables import Table
from benchmark.storage.cache import Cache

MODELS = "raw_signal", "pca", "ensemble", *LIGHT, "mscred", "omnianomaly"
DATASET = Synthetic(channels=WADI.channels, train_rows=WADI.train_rows, test_rows=WADI.test_rows, gauss_window=100_000)


def cache_by_shape(compute: Callable[..., Any]) -> Callable[..., Any]:
    results: dict[Any, Any] = {}

    def call_cached(values: Any, *others: Any) -> Any:
        if values.shape not in results:
            results[values.shape] = compute(values, *others)
        return results[values.shape]

    return call_cached


def build_shortened_model(settings: dict[str, Any]) -> Any:
    model = build_component(settings)
    if isinstance(model, NeuralModel):
        model.max_epochs, model.stride = 1, WADI.train_rows // (3 * model.batch_size)
        model.compute_chunk_errors, finalize_original = (
            cache_by_shape(model.compute_chunk_errors),
            model.finalize_network,
        )

        def finalize_network(states: Any) -> None:
            finalize_original(states)
            if hasattr(model.network, "outputs"):
                model.network.outputs = cache_by_shape(model.network.outputs)

        model.finalize_network = finalize_network
    return model


def _cache_dataset() -> None:
    load(DATASET, Path())


def _fit_and_evaluate(settings: dict[str, Any]) -> None:
    entities = [Preprocessor()(entity) for entity in load(DATASET, Path())[0]]
    with tempfile.TemporaryDirectory() as cache_directory:
        fits = Fitter(lambda: build_shortened_model(settings), cache=Cache(Path(cache_directory)))(entities, [0])[0]
        if isinstance(fits, Exception):
            raise fits
        spec = RunSpec.from_components(DATASET, build_component(settings))
        DatasetEvaluator(spec, entities, fits).evaluate_pair(spec.scoring, spec.threshold)


def measure_table(arguments: Namespace) -> Table:
    run_in_subprocess(_cache_dataset)
    rows = []
    for name in arguments.models or MODELS:
        rows.append([name, f"{run_in_subprocess(_fit_and_evaluate, WADI.load_settings('model', name))[1]:.1f}"])
        print(*rows[-1], file=sys.stderr)
    return Table("Fit, errors and metrics on 1.2 million training rows of 123 channels", ["model", "peak GB"], rows)
