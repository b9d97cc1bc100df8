"""Selection of the cells that a ranking shows."""

from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean

from benchmark.ranking.entries import build_entries, group_by
from benchmark.results.cells import Cell
from benchmark.results.entities import Patterns
from benchmark.results.selection import select_cells


def select_for_ranking(
    cells: Iterable[Cell],
    by_validation: bool,
    baselines: str | None,
    entities: Patterns = None,
    exclude_entities: Patterns = None,
) -> list[Cell]:
    """Apply the config keys `best_by_validation`, `baselines`, `entities` and `exclude_entities` to `cells`."""
    selected = select_by_validation_loss(cells) if by_validation else list(cells)
    return select_cells(selected, entities, exclude_entities, baselines)


def select_by_validation_loss(cells: Iterable[Cell]) -> list[Cell]:
    """Keep each model's variant with the lowest validation loss on each dataset, under one label for all datasets."""
    selected = []
    groups = group_by(build_entries(list(cells)), lambda e: (e.protocol, e.dataset, e.first.names["model"]))
    for entries in groups.values():
        variants = group_by(entries, lambda entry: entry.model)
        losses = {
            label: fmean(values)
            for label, members in variants.items()
            if (values := [loss.mean for entry in members if (loss := entry.get_estimate("validation_loss"))])
        }
        without_loss = [label for label in variants if label not in losses]
        notes = []
        if without_loss and len(variants) > 1:
            outcome = "were left out" if losses else "were all kept"
            notes = [f"best_by_validation: settings with no validation loss {outcome}: {'; '.join(without_loss)}."]
        replacement = {"model": {"chosen": "by validation"}} if losses else {}
        for entry in variants[min(losses, key=losses.__getitem__)] if losses else entries:
            selected += [
                replace(cell, variants=cell.variants | replacement, notes=[*cell.notes, *notes]) for cell in entry.cells
            ]
    return selected
