"""`benchmark detect fit`: compose one cell's settings as a sweep does, then fit and save its detector."""

from pathlib import Path
from typing import Any

from benchmark.cli.detect_keys import FitKeys
from benchmark.cli.settings import validate_settings
from benchmark.core.entity import Entity
from benchmark.core.exceptions import require_one_of
from benchmark.datasets.loading import load
from benchmark.detector.detector import Detector
from benchmark.detector.serialization import require_replaceable
from benchmark.pipeline.components import build_component, complete_dataset_settings
from benchmark.pipeline.spec import RunSpec, get_default_scoring, get_default_threshold, get_suggested_settings
from benchmark.results.cells import GROUPS
from benchmark.results.entities import require_matching_patterns, select_entity_names
from benchmark.storage.files import require_writable
from benchmark.sweep.configuration import compose_config, resolve_group


def fit_detector(texts: dict[str, str], config_dir: str | None) -> None:
    keys = validate_settings(FitKeys, {key: text for key, text in texts.items() if key in FitKeys.model_fields})
    overrides = {"dataset": "files", "model": "ensemble"}
    overrides |= {key: text for key, text in texts.items() if key not in FitKeys.model_fields}
    directory = keys.detector.expanduser()
    require_replaceable(directory, keys.overwrite)
    require_one_of("protocol", overrides.get("protocol", "default"), "default")
    if overrides["dataset"] == "files":
        overrides["dataset.inject"] = "false"
    spec, entities, names = _compose_run(overrides, config_dir)
    if keys.entity is not None:
        require_one_of("entity", keys.entity, *(entity.name for entity in entities))
        entities = [entity for entity in entities if entity.name == keys.entity]
    require_writable("detector", directory)
    detector = Detector.from_spec(spec, entities, keys.false_alarms_per_week, keys.watch_limits)
    detector.save(directory, keys.overwrite)
    print(*detector.notes, sep="\n")
    summary = f"threshold {detector.threshold:.4g}" if len(entities) == 1 else f"{len(entities)} entities"
    print(
        f"Saved {names['model']} with {names['scoring']} and {names['threshold']} in {directory}: "
        f"{summary}, delay {detector.delay:g} rows"
    )


def _compose_run(overrides: dict[str, str], config_dir: str | None) -> tuple[RunSpec, list[Entity], dict[str, str]]:
    """Return the spec, the selected entities and each group's option.

    The config is composed twice, since the default scoring function and threshold depend on the model.
    """
    outer = [f"{key}={text}" for key, text in overrides.items() if not key.startswith(("scoring", "threshold"))]
    config = compose_config(outer, config_dir)
    dataset = build_component(resolve_group(config, "dataset"))
    entities, summary = load(dataset, Path(str(config.data_dir)).expanduser())
    dataset_settings = complete_dataset_settings(resolve_group(config, "dataset"))
    config.dataset = (dataset_settings := dataset_settings | get_suggested_settings(dataset, summary))
    model = build_component(resolve_group(config, "model"))
    overrides = {"scoring": get_default_scoring(model), "threshold": get_default_threshold(model, True)} | overrides
    config = compose_config([f"{key}={text}" for key, text in overrides.items()], config_dir)
    config.dataset = dataset_settings
    if config.train.max_epochs and "max_epochs" in config.model:
        config.model.max_epochs = config.train.max_epochs
    settings = {group: resolve_group(config, group) for group in GROUPS}
    patterns: list[Any] = [
        [value] if isinstance(value, str | int) else value for value in (config.entities, config.exclude_entities)
    ]
    require_matching_patterns(summary.entities, *patterns)
    selected = [entity for entity in entities if select_entity_names([entity.name], *patterns)]
    return RunSpec.from_settings(settings, config.seed, device=config.device), selected, overrides
