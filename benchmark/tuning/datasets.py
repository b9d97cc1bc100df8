"""Datasets that consist of another dataset's training rows, so that a trial never reads a test row or label."""

from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from benchmark.core.entity import FIT_FRACTION, Entity
from benchmark.core.exceptions import InputError
from benchmark.datasets.base import Dataset
from benchmark.datasets.injection import inject_faults
from benchmark.datasets.loading import load, summarize_dataset
from benchmark.pipeline.components import build_component
from benchmark.storage.sources import hash_sources
from benchmark.sweep.plan import PlannedDataset


@dataclass(frozen=True, kw_only=True)
class TrainingRows(Dataset):
    """The entities of `source` with their validation rows in place of the test rows, and no labels."""

    source: Any  # a Dataset; pydantic cannot validate against that class with the options of `Validated`

    def list_files(self, root: Path) -> list[Path]:
        return self.source.list_files(root / self.source.directory_name)

    def get_parse_settings(self) -> dict[str, Any]:
        source_type = type(self.source)
        return {"type": source_type.__name__, "code": hash_sources(source_type), **self.source.get_parse_settings()}

    def read_entities(self, root: Path) -> list[Entity]:
        return list(map(_replace_test_rows, load(self.source, root)[0]))


@dataclass(frozen=True, kw_only=True)
class InjectedFaults(TrainingRows):
    """The first 75% of the training rows to fit on, and the rest, with simulated faults, to test on.

    An entity that is too short for a fault, or whose scored channels are all constant, is left out.
    """

    def read_entities(self, root: Path) -> list[Entity]:
        entities = []
        for entity in super().read_entities(root):
            with suppress(InputError):
                entities.append(_inject_into_entity(entity))
        if not entities:
            raise InputError(
                "tune.objective=injected_faults needs an entity with a channel that varies and about 800 consecutive "
                "training rows; choose another objective"
            )
        return entities


def derive_dataset(dataset: PlannedDataset, derived_type: type[TrainingRows], data_dir: Path) -> PlannedDataset:
    """Return `dataset` with its entities replaced by those of `derived_type`. Its stage defaults stay the same."""
    source = build_component(dataset.settings)
    settings = {field.name: getattr(source, field.name) for field in fields(Dataset)}
    settings |= {"_target_": f"{__name__}.{derived_type.__name__}", "source": dataset.settings}
    summary = summarize_dataset(build_component(settings), data_dir)
    entity_names = [name for name in dataset.entity_names if name in summary.entities]
    return replace(dataset, settings=settings, summary=summary, entity_names=entity_names)


def _replace_test_rows(entity: Entity) -> Entity:
    """Only the fields that describe the training side are copied."""
    return Entity(
        entity.name,
        entity.channels,
        entity.train,
        entity.train.slice_rows(entity.training.validation_start, entity.train.rows),
        scored=entity.scored,
        validation_start_index=entity.validation_start_index,
        rate_hz=entity.rate_hz,
    )


def _inject_into_entity(entity: Entity) -> Entity:
    split_index = int(FIT_FRACTION * entity.train.rows)
    train, test = entity.train.slice_rows(0, split_index), entity.train.slice_rows(split_index, entity.train.rows)
    test = test.with_values(test.values.copy())
    labels, causes = inject_faults(train, test, entity.scored)
    return replace(
        entity,
        train=train,
        test=test,
        labels=labels,
        causes=causes,
        validation_start_index=None,
        continues_training=split_index not in entity.train.bounds,
    )
