"""Comparison with published statistics of which some are rounded."""

from dataclasses import dataclass
from typing import ClassVar

from benchmark.core.entity import Entity
from benchmark.datasets.base import Dataset, DatasetStatistics


@dataclass(frozen=True, kw_only=True)
class RoundedCountsDataset(Dataset):
    """`count_tolerances` maps a field of `DatasetStatistics` to the rounding error of its known value, in rows."""

    count_tolerances: ClassVar[dict[str, int]] = {}

    def describe_differences(self, entities: list[Entity]) -> list[str]:
        measured, expected = DatasetStatistics.from_entities(entities), self.expected_statistics
        assert expected is not None
        counts_within_tolerance = {
            name: getattr(measured, name)
            for name, tolerance in self.count_tolerances.items()
            if abs(getattr(measured, name) - getattr(expected, name)) <= tolerance
        }
        return measured.describe_differences(expected._replace(**counts_within_tolerance))
