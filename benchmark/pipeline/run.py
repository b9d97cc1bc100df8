"""`benchmark.run`: one cell of a sweep, without Hydra or MLflow."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from benchmark.core.entity import Entity
from benchmark.core.exceptions import InputError
from benchmark.datasets.base import Dataset
from benchmark.datasets.files import Files
from benchmark.datasets.loading import load
from benchmark.metrics.base import Metric
from benchmark.models.base import Model
from benchmark.pipeline.evaluation import DatasetEvaluator, Result
from benchmark.pipeline.spec import RunSpec, get_suggested_settings
from benchmark.scoring.base import Scoring
from benchmark.storage.catalog import get_default_data_dir
from benchmark.thresholds.base import Threshold


def run(
    data: Dataset | Entity | Sequence[Entity],
    model: Model | str,
    scoring: Scoring | str | None = None,
    threshold: Threshold | str | None = None,
    seed: int = 0,
    data_dir: str | Path | None = None,
    *,
    metrics: Mapping[str, Metric] | None = None,
    device: str | None = None,
) -> Result:
    """Fit a copy of `model` on each entity and evaluate it, as a sweep does under the default protocol.

    Settings that are left at their defaults, such as a model's window, come from the dataset. For entities that no
    dataset loaded they are inferred from the data, as for `dataset=files`.

    Args:
        data: A dataset, or one or more entities.
        model: An unfitted model, or the name of a shipped one.
        scoring: A scoring function or its name. By default the model's preferred one, or else `gauss_d`.
        threshold: A threshold or its name. By default `top_k`.
        seed: The seed of the fit.
        data_dir: The directory that holds the datasets.
        metrics: Further metrics, by name.
        device: `auto`, `cpu`, `cuda` or `cuda:N`. By default the model's `device`, which is `auto` unless it was set.
    """
    if isinstance(data, Dataset):
        raw_entities, summary = load(data, Path(data_dir or get_default_data_dir()).expanduser())
        dataset = replace(data, **get_suggested_settings(data, summary))
    else:
        raw_entities = [data] if isinstance(data, Entity) else list(data)
        dataset = infer_dataset(raw_entities)
    spec = RunSpec.from_components(dataset, model, scoring, threshold, seed, device, user_metrics=metrics or {})
    entities = list(map(spec.preprocessor, raw_entities))
    fits = spec.create_fitter().fit_seed(entities, seed)
    return DatasetEvaluator(spec, entities, fits).evaluate_pair(spec.scoring, spec.threshold)


def infer_dataset(entities: list[Entity]) -> Dataset:
    """Return a dataset with the settings of the one that loaded `entities`, or else with settings from their data."""
    if not entities or not all(isinstance(entity, Entity) for entity in entities):
        raise InputError("data must be a Dataset, an Entity or a list of entities; Entity.of(train, test) makes one")
    return Files(**(entities[0].dataset_settings or Files().infer_settings(entities)))
