"""Metrics by entity, and their means over a dataset."""

from collections.abc import Sequence
from statistics import fmean

type MetricColumns = dict[str, list[float | None]]  # by metric, one value per entity; None where it is undefined


def collect_columns(rows: Sequence[dict[str, float]]) -> MetricColumns:
    """Transpose each entity's metrics into columns."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def average_columns(columns: MetricColumns) -> dict[str, float]:
    """Return each metric's mean over the entities that define it. A metric that none defines is left out."""
    defined = {name: [value for value in values if value is not None] for name, values in columns.items()}
    return {name: fmean(values) for name, values in defined.items() if values}
