"""The model config that a search ends with."""

from collections.abc import Sequence
from pathlib import Path

from omegaconf import OmegaConf

from benchmark.datasets.loading import load
from benchmark.pipeline.components import build_component
from benchmark.storage.catalog import TUNED_ON_KEY
from benchmark.storage.fingerprint import compute_digest
from benchmark.sweep.plan import PlannedDataset
from benchmark.sweep.tuned_on import TuningEntity, read_tuned_on
from benchmark.tuning.search import Search, Trial


def list_exposed_entities(datasets: Sequence[PlannedDataset], data_dir: Path) -> list[TuningEntity]:
    """Return the selected entities, and the others with the same test rows, as the folds of a dataset can have."""
    exposed = []
    for dataset in datasets:
        entities, summary = load(build_component(dataset.settings), data_dir)
        digests = {entity.name: compute_digest(entity.test.values) for entity in entities}
        selected_digests = {digests[name] for name in dataset.entity_names}
        exposed += [
            TuningEntity(dataset=dataset.name, entity=name, fingerprint=fingerprint)
            for name, fingerprint in zip(summary.entities, summary.entity_fingerprints)
            if digests[name] in selected_digests
        ]
    return exposed


def format_tuned_config(search: Search, best: Trial, exposed_entities: Sequence[TuningEntity]) -> str:
    """Return the model's YAML with the settings of `best`, and with every entity whose labels ever selected one."""
    entries = {str(entry): entry for entry in (*read_tuned_on(search.model), *exposed_entities)}
    config = search.apply_params(best.params).settings | search.model.metadata
    config |= {TUNED_ON_KEY: list(entries.values())} if entries else {}
    datasets = ",".join(dict.fromkeys(dataset.name for dataset in search.datasets))
    header = (
        f"# Written by `benchmark tune` from model={search.model.name}: trial {best.number} of {len(search.trials)}, "
        f"with dataset={datasets} and tune.objective={search.settings.objective}.\n"
    )
    return header + OmegaConf.to_yaml(config)
