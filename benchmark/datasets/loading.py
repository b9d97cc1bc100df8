"""Locate or download a dataset, parse it, and cache the result."""

import logging
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path
from pydantic_core import to_jsonable_python

from benchmark.core.entity import Entity
from benchmark.core.exceptions import InputError, MissingDataError
from benchmark.core.ground_truth import GroundTruth
from benchmark.core.sequences import Sequences
from benchmark.datasets.base import Dataset, DatasetStatistics
from benchmark.datasets.download import download_dataset
from benchmark.storage.arrays import Arrays, add_prefix, select_prefix
from benchmark.storage.cache import Cache
from benchmark.storage.fingerprint import compute_digest, encode_numpy
from benchmark.storage.sources import hash_sources

log = logging.getLogger(__name__)

# Fingerprints identify data across releases, so they cover these fields of an entity, under fixed keys.
FINGERPRINT_KEYS = {name: name for name in ("name", "channels", "causes", "scored", "rate_hz", "notes")} | {
    "validation_start_index": "held_out",
    "anomaly_types": "kinds",
}


@dataclass(frozen=True)
class DatasetSummary:
    """What planning a sweep needs to know about a dataset, without its arrays."""

    fingerprint: str  # digest of the values, labels and causes, independent of the file format
    entities: list[str]
    entity_fingerprints: list[str]
    statistics: dict[str, int]  # the fields of DatasetStatistics
    differences: list[str]  # from Dataset.describe_differences
    suggested: dict[str, Any]  # from Dataset.infer_settings
    continues_training: list[bool]  # for each entity
    unmatched_causes: list[str]  # at most one message for each entity


def get_parse_cache() -> Cache:
    """Return the cache of parsed datasets, which is in the user's cache directory."""
    return Cache(user_cache_path("benchmark") / "parsed")


def summarize_dataset(dataset: Dataset, data_dir: Path) -> DatasetSummary:
    """Return the summary of `dataset`, without loading its arrays if it is cached."""
    key = _compute_cache_key(dataset, data_dir)
    metadata = get_parse_cache().get_metadata(key) if key else None
    return DatasetSummary(**metadata["summary"]) if metadata else load(dataset, data_dir)[1]


def load(dataset: Dataset, data_dir: Path) -> tuple[list[Entity], DatasetSummary]:
    """Return the entities and the summary of a dataset, downloading and parsing its files on first use.

    Args:
        dataset: The dataset and its settings.
        data_dir: The directory that contains `dataset.directory_name`.

    Raises:
        MissingDataError: A file is missing and cannot be downloaded.
        InputError: A file cannot be parsed, or a download failed.
    """
    data_dir = Path(data_dir)
    cache, key = get_parse_cache(), _compute_cache_key(dataset, data_dir)
    if not (entry := cache.get(key) if key else None):
        entry = _parse_dataset(dataset, data_dir / dataset.directory_name)
        if key:
            log.info("Caching the parsed %s data", type(dataset).__name__)
            cache.prune()
            cache.put(key, *entry)
            entry = cache.get(key) or entry
    arrays, metadata = entry
    summary = DatasetSummary(**metadata["summary"])
    settings = {field.name: getattr(dataset, field.name) for field in fields(Dataset)}
    settings |= {name: summary.suggested.get(name) for name, value in settings.items() if value is None}
    entities = [
        _deserialize_entity(select_prefix(str(index), arrays), attributes | {"dataset_settings": settings})
        for index, attributes in enumerate(metadata["entities"])
    ]
    return entities, summary


def list_missing_files(dataset: Dataset, data_dir: Path) -> list[Path]:
    """Return the paths in `dataset.files` that do not exist."""
    return [path for path in dataset.list_files(data_dir / dataset.directory_name) if not path.is_file()]


def _ensure_files(dataset: Dataset, data_dir: Path) -> None:
    if not (missing_paths := list_missing_files(dataset, data_dir)):
        return
    if not dataset.directory_name:
        raise MissingDataError(f"{missing_paths[0]} is missing. {dataset.origin}")
    root = data_dir / dataset.directory_name
    try:
        download_dataset(dataset, root)
    except MissingDataError as error:
        raise MissingDataError(f"{missing_paths[0]} is missing. {error} {dataset.origin} Put it in {root}.") from error


def _compute_cache_key(dataset: Dataset, data_dir: Path) -> str | None:
    """Return None if the dataset's inputs are unknown, because a cached copy could then become stale undetected."""
    _ensure_files(dataset, data_dir)
    stats = [(str(path.resolve()), path.stat()) for path in dataset.list_files(data_dir / dataset.directory_name)]
    if not stats and not dataset.simulated:
        return None
    return compute_digest(
        type(dataset).__name__,
        to_jsonable_python(dataset.get_parse_settings(), fallback=repr),
        [(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in stats],
        hash_sources(type(dataset)),
        hash_sources(load),
    )


def _read_entities(dataset: Dataset, root: Path) -> list[Entity]:
    method_name = f"{type(dataset).__name__}.read_entities"
    try:
        entities = dataset.read_entities(root)
    except InputError:
        raise
    except (OSError, EOFError, ValueError, KeyError, IndexError) as error:
        raise InputError(f"{method_name} cannot parse the files in {root}: {error!r}") from error
    if not isinstance(entities, list) or not entities or not all(isinstance(item, Entity) for item in entities):
        raise InputError(f"{method_name} must return a non-empty list of Entity, but returned {entities!r:.60}")
    ((name, count),) = Counter(entity.name for entity in entities).most_common(1)
    if count > 1:
        raise InputError(f"{method_name} returned {count} entities with name={name!r}; names must be unique")
    return entities


def _parse_dataset(dataset: Dataset, root: Path) -> tuple[Arrays, dict[str, Any]]:
    entities = _read_entities(dataset, root)
    arrays: Arrays = {}
    entity_attributes = []
    for index, entity in enumerate(entities):
        entity_arrays, attributes = _serialize_entity(entity)
        arrays |= add_prefix(str(index), entity_arrays)
        entity_attributes.append(attributes)
    with ThreadPoolExecutor() as pool:  # each array is hashed once, for its entity's and the dataset's fingerprint
        array_hashes = dict(zip(arrays, pool.map(encode_numpy, arrays.values())))
    hashed_attributes = [{key: item[name] for name, key in FINGERPRINT_KEYS.items()} for item in entity_attributes]
    summary = DatasetSummary(
        fingerprint=compute_digest(array_hashes, hashed_attributes),
        entities=[entity.name for entity in entities],
        entity_fingerprints=[
            compute_digest(select_prefix(str(index), array_hashes), attributes)
            for index, attributes in enumerate(hashed_attributes)
        ],
        statistics=DatasetStatistics.from_entities(entities)._asdict(),
        differences=dataset.describe_differences(entities),
        suggested=dataset.infer_settings(entities),
        continues_training=[entity.continues_training for entity in entities],
        unmatched_causes=[message for entity in entities if (message := _describe_unmatched_causes(entity))],
    )
    return arrays, {"summary": vars(summary), "entities": entity_attributes}


def _describe_unmatched_causes(entity: Entity) -> str:
    """Diagnosis uses a cause only if it is keyed by an event's first row and includes a scored channel."""
    event_starts = set(GroundTruth.from_entity(entity).events[0].tolist())
    unmatched = [*entity.unmatched_causes, *(f"row {row}" for row in entity.causes if row not in event_starts)]
    unmatched += [
        f"row {row} (no scored channel)"
        for row, channels in entity.causes.items()
        if channels and {*channels}.isdisjoint(entity.scored)
    ]
    if not unmatched:
        return ""
    return f"{entity.name} has causes that match no labelled event, which diagnosis leaves out: {', '.join(unmatched)}"


def _serialize_entity(entity: Entity) -> tuple[Arrays, dict[str, Any]]:
    """Split an entity into its arrays and its other fields, which must be JSON values."""
    causes = [[int(row), list(map(int, channels))] for row, channels in entity.causes.items()]
    attributes = dict(vars(entity), causes=causes)
    arrays = add_prefix("train", vars(attributes.pop("train"))) | add_prefix("test", vars(attributes.pop("test")))
    labels = attributes.pop("labels")
    return arrays | ({} if labels is None else {"labels": np.asarray(labels, bool)}), attributes


def _deserialize_entity(arrays: Arrays, attributes: dict[str, Any]) -> Entity:
    arguments: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in attributes.items()
    }
    arguments["causes"] = {row: tuple(channels) for row, channels in attributes["causes"]}
    train, test = (Sequences(**select_prefix(split, arrays)) for split in ("train", "test"))
    return Entity(train=train, test=test, labels=arrays.get("labels"), **arguments)
