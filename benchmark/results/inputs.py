"""The data and code that a cell was planned with, checked against what this process has."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from benchmark.core.entity import Entity
from benchmark.core.exceptions import InputError
from benchmark.datasets.loading import load
from benchmark.pipeline.chance import compute_chance_metrics
from benchmark.pipeline.components import Settings, build_component, get_code_versions
from benchmark.pipeline.fitting import Fit
from benchmark.pipeline.spec import build_preprocessor
from benchmark.results.cells import Cell
from benchmark.results.identity import has_versions, is_outdated_protocol
from benchmark.storage.versions import get_versions

COMPONENT_GROUPS = "model", "scoring", "threshold"
# The definition that identifies the `evaluation` component. Its module imports all the code of that stage.
EVALUATION_DEFINITION = compute_chance_metrics


def load_cell_entities(cell: Cell, data_dir: Path, names: Collection[str] | None = None) -> list[Entity]:
    """Return the cell's entities, or those in `names`, preprocessed. Raises InputError if their data changed."""
    dataset = build_component(cell.settings["dataset"])
    entities, summary = load(dataset, data_dir)
    by_fingerprint = dict(zip(summary.entity_fingerprints, entities))
    if not by_fingerprint.keys() >= set(cell.data["entity_fingerprints"]):
        raise InputError(f"the data in {data_dir} is not the data that this cell was planned on")
    preprocess = build_preprocessor(dataset, cell.settings["protocol"])
    selected = (by_fingerprint[fingerprint] for fingerprint in cell.data["entity_fingerprints"])
    return [preprocess(entity) for entity in selected if names is None or entity.name in names]


def get_current_versions(settings: Mapping[str, Settings], groups: Sequence[str] = COMPONENT_GROUPS) -> dict[str, str]:
    """Return the versions of the shared stages and of these groups' classes, as this process has them."""
    versions = get_versions(Fit, EVALUATION_DEFINITION)
    for group in groups:
        versions |= get_code_versions(settings[group])
    return versions


def require_current_code(cell: Cell, groups: Sequence[str] = COMPONENT_GROUPS) -> None:
    """Raise InputError if this process has other code than planned the cell, as after an edit during a sweep."""
    if is_outdated_protocol(cell) or not has_versions(cell, get_current_versions(cell.settings, groups)):
        raise InputError("the code differs from the version that this cell was planned with; run the sweep again")
