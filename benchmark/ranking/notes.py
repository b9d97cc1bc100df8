"""The notes below a table."""

from collections.abc import Sequence

from benchmark.metrics.registry import DIAGNOSIS_METRICS
from benchmark.ranking.blocks import Block
from benchmark.ranking.entries import Entry, group_by
from benchmark.ranking.statistics import ALPHA, FEW_BLOCKS, Comparison


def describe_view(entry: Entry, metric: str = "") -> str:
    """Return the metric, threshold and protocol for a title, such as "Fc1 at top-k, default protocol"."""
    return f"{entry.get_name('metric', metric)} at {entry.threshold}, {entry.protocol} protocol".lstrip()


def describe_coverage(
    unranked: list[str], blocks: list[Block], ranked_blocks: list[Block], tested_count: int
) -> list[str]:
    """Name the methods and blocks that a ranking omits. `tested_count` is the number of independent blocks."""
    notes = []
    if unranked:
        notes.append(f"Not ranked, since each lacks a value on a dataset: {'; '.join(unranked)}.")
    if omitted := [" with ".join(block) for block in blocks if block not in ranked_blocks]:
        notes.append(f"Not ranked on {', '.join(omitted)}, where too few methods have a value.")
    if tested_count < len({block[0] for block in ranked_blocks}):
        notes.append("Variants of one dataset are averaged into one block.")
    return notes


def describe_tests(comparison: Comparison | None, methods: list[str]) -> str:
    """State which claims about `methods` Friedman's test and Hochberg's procedure support."""
    if comparison is None:
        return "No block has a value for two methods, so nothing is ranked."
    if comparison.p_value is None:
        return "No test: Friedman's needs at least two methods and two blocks."
    test = (
        f"Friedman χ² = {comparison.statistic:.3f}, p = {comparison.p_value:.3g}, over {comparison.block_count} blocks"
    )
    caveat = "; with so few blocks the test has little power" if comparison.block_count < FEW_BLOCKS else ""
    if comparison.adjusted_p_values is None:
        return f"{test}: no evidence that the methods differ, so Hochberg's comparisons are not made{caveat}."
    others = [index for index in range(len(methods)) if index != comparison.best_index]
    by_outcome = group_by(others, lambda index: bool(comparison.is_worse[index]))
    claims = " and ".join(
        f"{verb} {'; '.join(methods[index] for index in by_outcome[is_worse])}"
        for is_worse, verb in ((True, "beats"), (False, "is not shown to beat"))
        if is_worse in by_outcome
    )
    return f"{test}: by Hochberg's procedure at {ALPHA}, {methods[comparison.best_index]} {claims}{caveat}."


def describe_seeds(entries: Sequence[Entry]) -> str:
    seed_counts = sorted({len(entry.cells) for entry in entries})
    if seed_counts == [1]:
        return "One seed."
    count = str(seed_counts[0]) if len(seed_counts) == 1 else f"{seed_counts[0]} to {seed_counts[-1]}"
    return f"Mean ± standard deviation over {count} seeds; a deviation that rounds to zero is omitted."


def describe_simulated_data(entries: Sequence[Entry]) -> list[str]:
    """Return a list of at most one note, which names the simulated datasets."""
    names = sorted({entry.first.names["dataset"] for entry in entries if entry.first.data["simulated"]})
    return [f"Simulated data: {', '.join(entries[0].get_name('dataset', name) for name in names)}."] if names else []


def describe_conditions(entries: Sequence[Entry], metric: str) -> list[str]:
    """Return the notes on data, settings and versions that limit a comparison of these figures with others."""
    notes, get_name = describe_simulated_data(entries), entries[0].get_name
    datasets = {entry.dataset: entry.first for entry in entries}
    for name, cell in datasets.items():
        notes += [f"{name}: {difference}." for difference in cell.data["differences"]]
        if metric in cell.missing:
            notes.append(f"{name}: {get_name('metric', metric)} leaves out {cell.missing[metric]}.")
        notes += [f"{name}: {text}." for text in cell.data.get("unmatched_causes", []) if metric in DIAGNOSIS_METRICS]
    changed = {
        f"{key}={value}": None
        for entry in entries
        for key, value in entry.first.changed.items()
        if f"{key.partition('.')[2]}={value}" not in getattr(entry, key.partition(".")[0])
    }
    notes += [f"Changed settings: {', '.join(changed)}."] if changed else []
    notes += dict.fromkeys(note for entry in entries for cell in entry.cells for note in cell.notes)
    unversioned = [
        (cell.unversioned_release, entry.model) for entry in entries for cell in entry.cells if not cell.versions
    ]
    for release, pairs in sorted(group_by(filter(all, unversioned), lambda pair: pair[0]).items()):
        notes.append(f"Computed by benchmark {release}: {', '.join(sorted({model for _, model in pairs}))}.")
    return notes
