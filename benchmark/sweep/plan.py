"""Expand a grid into cells and jobs. All that can be validated before fitting is validated here."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, Literal, NamedTuple

from omegaconf import OmegaConf

from benchmark.core.exceptions import InputError, MissingDataError, require_one_of
from benchmark.core.settings import validate_value
from benchmark.datasets.loading import DatasetSummary, summarize_dataset
from benchmark.metrics.base import Metric
from benchmark.metrics.registry import METRICS
from benchmark.models.base import Model
from benchmark.pipeline.components import build_component, get_code_versions
from benchmark.pipeline.spec import (
    build_preprocessor,
    get_default_scoring,
    get_default_threshold,
    get_incompatibility,
    get_suggested_settings,
)
from benchmark.results.cells import GROUPS, Cell, DataSummary, Settings
from benchmark.results.entities import require_matching_patterns, restrict_data, select_entity_names
from benchmark.results.identity import complete_protocol, hash_settings
from benchmark.results.inputs import get_current_versions
from benchmark.storage.fingerprint import compute_digest
from benchmark.storage.versions import reduce_settings
from benchmark.sweep.configuration import convert_hydra_errors
from benchmark.sweep.grid import Grid, Variant
from benchmark.sweep.job import Job
from benchmark.sweep.tuned_on import list_tuning_entities

log = logging.getLogger(__name__)

MAX_CELLS = 1_000_000


@dataclass(frozen=True)
class PlannedDataset:
    """One variant of a dataset under one protocol.

    Attributes:
        variants: The variants of the groups `dataset` and `protocol`.
        references: Their resolved settings, to which `${dataset.window}` and the like refer.
        settings: The settings of the dataset that the jobs load.
        summary: That dataset's summary.
        entity_names: The selected entities.
    """

    variants: dict[str, Variant]
    references: dict[str, Settings]
    settings: Settings
    summary: DatasetSummary
    entity_names: list[str]

    @property
    def name(self) -> str:
        return self.variants["dataset"].name


class Stage(NamedTuple):
    """A scoring function or threshold, resolved for one dataset and model."""

    variant: Variant
    settings: Settings
    component: Any


class Planner:
    """Builds the jobs of a grid's datasets. Creating it downloads and parses them if necessary.

    Attributes:
        datasets: The available datasets that have a selected entity.
        missing_datasets: Why each unavailable dataset is left out, by name.
        skipped: The number of cells that were not planned, by reason.
    """

    def __init__(self, grid: Grid, data_dir: Path) -> None:
        cell_count = len(grid.seeds) * prod(len(grid.variants[group]) for group in GROUPS)
        if cell_count > MAX_CELLS:
            raise InputError(f"this sweep has {cell_count:,} cells, and the limit is {MAX_CELLS:,}")
        self.grid, self.data_dir = grid, data_dir
        self.missing_datasets: dict[str, str] = {}
        self.skipped = Counter[str]()
        self.user_metrics = _load_user_metrics(grid)
        require_one_of("metric", grid.settings.metric, *METRICS, *self.user_metrics)
        self.datasets = self._plan_datasets()

    def plan_sweep(self) -> list[Job]:
        """Return the jobs of every model on every dataset."""
        pairs = product(self.datasets, self.grid.variants["model"])
        return select_jobs([job for dataset, model in pairs for job in self.plan_model(dataset, model, True)])

    def plan_model(self, dataset: PlannedDataset, variant: Variant, is_ranked: bool = False) -> list[Job]:
        """Return the jobs of one model. If `is_ranked`, the entities whose labels it was tuned on are left out."""
        tuning_entities = list_tuning_entities(variant, dataset.name, dataset.summary) if is_ranked else []
        entity_names = [name for name in dataset.entity_names if name not in tuning_entities]
        if not entity_names:
            reason = f"model={variant.name} was tuned on the test labels of every selected entity of {dataset.name}"
            self.skipped[reason] += len(self.grid.seeds)
            return []
        resolved = resolve_settings(dataset.references | {"model": variant.settings})
        model = build_component(resolved["model"])
        if not isinstance(model, Model):
            raise InputError(f"{resolved['model']['_target_']} is not a benchmark.Model")
        stage_pairs = self._list_stage_pairs(variant.name, model, resolved)
        shared_settings = resolved | {"dataset": dataset.settings}
        data, dataset_code = _describe_data(dataset, entity_names)
        input_versions = {}
        if (outside_inputs := model.outside_inputs()) is not None:
            input_key = f"inputs of {compute_digest(reduce_settings(resolved['model']))}"
            input_versions[input_key] = compute_digest(outside_inputs)
        metric_versions = {
            f"metrics/{name}": compute_digest(settings, get_code_versions(settings))
            for name, settings in self.user_metrics.items()
        }
        shared_variants = dataset.variants | {"model": variant}
        fit_digest = compute_digest(
            hash_settings(_get_names(shared_variants), shared_settings, data["fingerprint"]),
            get_current_versions(shared_settings, ["model"]) | input_versions,
            dataset_code,
        )
        cells_by_seed: dict[int, list[Cell]] = {seed: [] for seed in self.grid.seeds}
        for scoring, threshold in stage_pairs:
            variants = shared_variants | {"scoring": scoring.variant, "threshold": threshold.variant}
            variants = {group: variants[group] for group in GROUPS}
            settings = shared_settings | {"scoring": scoring.settings, "threshold": threshold.settings}
            identity = hash_settings(_get_names(variants), settings, data["fingerprint"])
            versions = get_current_versions(settings) | input_versions | metric_versions
            code = compute_digest(versions, dataset_code, *tuning_entities)
            changed = {f"{group}.{key}": value for group in GROUPS for key, value in variants[group].changed.items()}
            for seed, cells in cells_by_seed.items():
                cell = Cell(
                    id=compute_digest(identity, seed),
                    code=code,
                    fit=compute_digest(fit_digest, None if model.deterministic else seed),
                    seed=seed,
                    names=_get_names(variants),
                    settings=settings,
                    variants={group: variants[group].settings for group in GROUPS},
                    changed=changed,
                    data=data,
                    deterministic=model.deterministic,
                    output=model.output,
                    versions=versions,
                    tuning_entities=tuning_entities,
                )
                cells.append(cell)
        batches = list(cells_by_seed.values())
        if model.deterministic or model.trains_together:
            batches = [[cell for cells in batches for cell in cells]]
        statistics = dataset.summary.statistics
        data_gb = 4e-9 * statistics["channels"] * (statistics["training_rows"] + statistics["test_rows"])
        work = data_gb * len(entity_names) / statistics["entities"] / (getattr(model, "stride", 1) or 1)
        return [Job(cells, model.supports_gpu, data_gb, work, self.user_metrics) for cells in batches if cells]

    def _plan_datasets(self) -> list[PlannedDataset]:
        datasets = []
        for protocol, dataset in product(self.grid.variants["protocol"], self.grid.variants["dataset"]):
            try:
                datasets.append(self._plan_dataset(protocol, dataset))
            except MissingDataError as error:
                if not (self.grid.settings.skip_missing or self.grid.is_glob("dataset")):
                    raise
                self.missing_datasets[dataset.name] = str(error)
        for name, reason in self.missing_datasets.items():
            log.warning("Skipped dataset %s: %s", name, reason)
        if not datasets:
            raise InputError("none of the datasets is available")
        patterns = self.grid.settings.entities, self.grid.settings.exclude_entities
        require_matching_patterns([name for dataset in datasets for name in dataset.entity_names], *patterns)
        datasets = [replace(item, entity_names=select_entity_names(item.entity_names, *patterns)) for item in datasets]
        for name in dict.fromkeys(dataset.name for dataset in datasets if not dataset.entity_names):
            log.info("Skipped dataset %s: none of its entities is selected", name)
        return [dataset for dataset in datasets if dataset.entity_names]

    def _plan_dataset(self, protocol: Variant, variant: Variant) -> PlannedDataset:
        protocol_settings = complete_protocol(protocol.name, protocol.settings)
        references = resolve_settings({"protocol": protocol_settings, "dataset": variant.settings})
        blocks = references["protocol"]["friedman_blocks"]
        validate_value("protocol.friedman_blocks", blocks, Literal["datasets", "dataset_model_pairs"])
        dataset = build_component(references["dataset"])
        build_preprocessor(dataset, references["protocol"])  # validates the protocol's settings
        summary = summarize_dataset(dataset, self.data_dir)
        for difference in [*summary.differences, *summary.unmatched_causes]:
            log.warning("%s: %s", variant.name, difference)
        references["dataset"] |= get_suggested_settings(dataset, summary)
        variants = {"protocol": protocol, "dataset": variant}
        return PlannedDataset(variants, references, references["dataset"], summary, summary.entities)

    def _list_stage_pairs(self, name: str, model: Model, references: dict[str, Settings]) -> list[tuple[Stage, Stage]]:
        """Return the compatible pairs of scoring function and threshold, and count the others as skipped."""
        scoring_default = get_default_scoring(model) if model.scoring or model.output != "errors" else None
        threshold_default = get_default_threshold(model) if model.output == "decision" else None
        pairs = []
        for scoring, threshold in product(
            self._list_stages("scoring", scoring_default, references),
            self._list_stages("threshold", threshold_default, references),
        ):
            reason = get_incompatibility(model.output, scoring.component, threshold.component)
            allowed_models = self.grid.settings.only.get(threshold.variant.name, [name])
            if not reason and name not in allowed_models:
                reason = f"the key `only` limits threshold={threshold.variant.name} to {', '.join(allowed_models)}"
            if reason:
                self.skipped[reason] += len(self.grid.seeds)
            else:
                pairs.append((scoring, threshold))
        return pairs

    def _list_stages(self, group: str, model_default: str | None, references: dict[str, Settings]) -> list[Stage]:
        """`model_default` applies unless the sweep names an option of `group`."""
        uses_default = model_default and group not in self.grid.axes
        variants = self.grid.build_variants(group, [str(model_default)]) if uses_default else self.grid.variants[group]
        resolved = resolve_settings(references | {group: [variant.settings for variant in variants]})[group]
        return [Stage(variant, settings, build_component(settings)) for variant, settings in zip(variants, resolved)]


def select_jobs(jobs: Iterable[Job], is_selected: Callable[[Cell], bool] = lambda _: True) -> list[Job]:
    """Return the jobs with only their selected cells. Of cells with one ID, as from two spellings, the last is kept."""
    jobs = list(jobs)
    distinct = {cell.id: cell for job in jobs for cell in job.cells if is_selected(cell)}
    selected = (replace(job, cells=[cell for cell in job.cells if distinct.get(cell.id) is cell]) for job in jobs)
    return [job for job in selected if job.cells]


def resolve_settings(tree: Any) -> Any:
    """Return `tree` as plain containers, with its interpolations resolved."""
    with convert_hydra_errors():
        return OmegaConf.to_container(OmegaConf.create(tree), resolve=True, throw_on_missing=True)


def _get_names(variants: dict[str, Variant]) -> dict[str, str]:
    return {group: variant.name for group, variant in variants.items()}


def _describe_data(dataset: PlannedDataset, entity_names: list[str]) -> tuple[DataSummary, Any]:
    """Return the summary of these entities, and the properties that the dataset's code sets apart from the data."""
    summary, component = dataset.summary, build_component(dataset.settings)
    data = DataSummary(
        fingerprint=summary.fingerprint,
        entities=summary.entities,
        entity_fingerprints=summary.entity_fingerprints,
        differences=summary.differences,
        simulated=component.simulated,
        unmatched_causes=summary.unmatched_causes,
    )
    properties = component.scaling, component.context_rows, component.vus_buffer, summary.continues_training
    return restrict_data(data, entity_names), properties


def _load_user_metrics(grid: Grid) -> dict[str, Settings]:
    """Return the settings of each file in a `metrics` directory on the config search path. All cells compute them."""
    metrics = {}
    for name in grid.loader.get_group_options("metrics"):
        with convert_hydra_errors():
            metrics[name] = resolve_settings(grid.loader.repository.load_config(f"metrics/{name}").config)  # type: ignore[attr-defined]
        if name in (*METRICS, "threshold", "validation_loss"):
            raise InputError(f"metrics/{name}.yaml has the name of a built-in value; rename the file")
        if not isinstance(build_component(metrics[name]), Metric):
            raise InputError(f"metrics/{name}.yaml: {metrics[name]['_target_']} is not a benchmark.Metric")
    return metrics
