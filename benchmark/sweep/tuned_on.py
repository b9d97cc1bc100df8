"""The `_tuned_on_` key of a model's config: the entities whose test labels selected its settings."""

from typing import TypedDict

from benchmark.core.settings import validate_value
from benchmark.datasets.loading import DatasetSummary
from benchmark.storage.catalog import TUNED_ON_KEY
from benchmark.sweep.grid import Variant


class TuningEntity(TypedDict):
    dataset: str  # the option's name
    entity: str
    fingerprint: str


def read_tuned_on(model: Variant) -> list[TuningEntity]:
    """Return the validated entries of the model's `_tuned_on_` key."""
    entries = model.metadata.get(TUNED_ON_KEY) or []
    return validate_value(f"{TUNED_ON_KEY} of model {model.name}", entries, list[TuningEntity])


def list_tuning_entities(model: Variant, dataset_name: str, summary: DatasetSummary) -> list[str]:
    """Return the names of the dataset's entities on which `model` was tuned.

    An entity matches by its dataset's and its own name, which survive a change of the dataset's settings, or by its
    fingerprint, which survives a renamed config file.
    """
    entries = read_tuned_on(model)
    names = {entry["entity"] for entry in entries if entry["dataset"] == dataset_name}
    fingerprints = {entry["fingerprint"] for entry in entries}
    return [
        name
        for name, fingerprint in zip(summary.entities, summary.entity_fingerprints)
        if name in names or fingerprint in fingerprints
    ]
