"""An entity's test labels, with the events and causes that they define."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from benchmark.core.entity import Entity
from benchmark.core.sequences import Sequences, find_runs


@dataclass(frozen=True)
class GroundTruth:
    labels: Sequences  # True on anomalous rows
    causes: Mapping[int, tuple[int, ...]] = field(default_factory=dict)  # indices into the scored channels
    anomaly_types: tuple[str, ...] = ()
    rate_hz: float = 1

    @classmethod
    def create_unlabelled(cls) -> "GroundTruth":
        """Return a ground truth with no row known to be normal or anomalous."""
        return cls(Sequences.from_arrays([np.zeros(0, bool)]))

    @classmethod
    def from_entity(cls, entity: Entity) -> "GroundTruth":
        if entity.labels is None:
            return cls.create_unlabelled()
        indices = {channel: index for index, channel in enumerate(entity.scored)}
        causes = {
            row: tuple(indices[channel] for channel in channels if channel in indices)
            for row, channels in entity.causes.items()
        }
        labels = entity.test.with_values(entity.labels.astype(bool))
        return cls(labels, causes, entity.anomaly_types, entity.rate_hz or 1)

    @cached_property
    def events(self) -> tuple[np.ndarray, np.ndarray]:
        """The events' first rows and exclusive last rows."""
        return find_runs(self.labels)

    @cached_property
    def anomalous_row_count(self) -> int:
        return int(np.count_nonzero(self.labels.values))

    @property
    def normal_row_count(self) -> int:
        return self.labels.rows - self.anomalous_row_count

    @cached_property
    def onsets(self) -> np.ndarray:
        """Each sequence's first anomalous row, or its length if it has none."""
        return np.array([labels.argmax() if labels.any() else len(labels) for labels in self.labels])

    @property
    def ungradable_reason(self) -> str | None:
        """Why most metrics are undefined on these labels, or None if they are defined."""
        if not self.labels.rows:
            return "no labels"
        if not self.anomalous_row_count:
            return "no anomalous row"
        return None if self.normal_row_count else "no normal row"
