"""The selection of cells that rankings and data frames share."""

from collections.abc import Sequence

from benchmark.results.baselines import add_baselines
from benchmark.results.cells import Cell
from benchmark.results.entities import Patterns, exclude_tuning_entities, select_entities
from benchmark.results.identity import drop_duplicates


def select_cells(
    cells: Sequence[Cell], entities: Patterns, exclude_entities: Patterns, baselines: str | None
) -> list[Cell]:
    """Restrict `cells` to the selected entities, less tuning entities, and add the published cells if `baselines`."""
    selected = exclude_tuning_entities(select_entities(cells, entities, exclude_entities))
    return drop_duplicates(add_baselines(selected) if baselines else selected)
