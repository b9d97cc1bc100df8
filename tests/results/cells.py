"""Cells with values per entity."""

from statistics import fmean
from string import ascii_lowercase

from tests.helpers import make_cell


def make_entity_cell(model, values, entities=None, dataset="msl", metric="fc1", **fields):
    """Return a cell with one of `values` per entity. Each entity's name is also its fingerprint."""
    entities = list(entities or ascii_lowercase[: len(values)])
    data = make_cell().data | {"fingerprint": "".join(entities), "entities": entities, "entity_fingerprints": entities}
    metrics = {metric: fmean(value for value in values if value is not None)}
    return make_cell(
        dataset, model, **{"data": data, "per_entity": {metric: list(values)}, "metrics": metrics} | fields
    )
