"""Rank tables of models and of scoring functions. A ranking never mixes protocols or thresholds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from benchmark.ranking.blocks import Block, get_data_source, select_complete
from benchmark.ranking.entries import (
    THRESHOLD_FREE,
    USES_LABELS,
    Entry,
    Estimate,
    append_markers,
    format_legend,
    get_metric_sign,
    group_by,
)
from benchmark.ranking.notes import (
    describe_conditions,
    describe_coverage,
    describe_seeds,
    describe_tests,
    describe_view,
)
from benchmark.ranking.statistics import Comparison, compare_ranks
from benchmark.results.identity import complete_protocol

CHANCE_PREFIX = "chance: "

type Row = list[str | Estimate]
type Grid = dict[tuple[str, Block], list[Entry]]  # by method and block, the entries whose mean is the value there


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[Row]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Ranking:
    table: Table
    methods: list[str]  # the ranked methods with their markers, in the order of `comparison`
    comparison: Comparison | None


def get_number_format(metric: str) -> str:
    return ".1f" if metric.endswith("_s") else ".3f"


def mark_best(column: Sequence[str | Estimate], metric: str) -> Row:
    """Format a column for `metric`, and mark its best and second-best values. Equal values share a mark."""
    sign, number_format = get_metric_sign(metric), get_number_format(metric)
    means = sorted({value.mean for value in column if isinstance(value, Estimate)}, reverse=sign > 0)
    return [
        Estimate(
            value.mean, value.deviation, value.mean == means[0], number_format, value.mean in means[1:2], value.interval
        )
        if isinstance(value, Estimate)
        else value
        for value in column
    ]


def build_model_rankings(entries: Sequence[Entry], metric: str) -> list[Ranking]:
    """Rank all detectors together, then the models under each scoring function, then each model's settings.

    Models with their own score take part under each scoring function, as in Garg et al. 2021.
    """
    return list(iterate_model_rankings(entries, metric))


def iterate_model_rankings(entries: Sequence[Entry], metric: str) -> Iterator[Ranking]:
    """Yield the rankings of `build_model_rankings` lazily. The first contains every detector."""
    self_scored = [entry for entry in entries if entry.first.output != "errors"]
    by_scoring = group_by((entry for entry in entries if entry.first.output == "errors"), lambda entry: entry.scoring)
    if len(by_scoring) > 1:
        yield _rank_detectors(entries, metric, "Detectors")
    if len(by_scoring) < 2 or _is_crossed(entries):
        for scoring, scored in (by_scoring or {"their own scores": []}).items():
            yield _rank_detectors([*scored, *self_scored], metric, f"Models with {scoring}")
    by_model = group_by(entries, lambda entry: entry.first.names["model"])
    for model, members in by_model.items() if len(by_model) > 1 else ():
        if len({entry.model for entry in members}) > 1:
            yield _rank_detectors(members, metric, f"Settings of {members[0].get_name('model', model)}")


def build_scoring_ranking(entries: Sequence[Entry], metric: str) -> Ranking | None:
    """Rank the scoring functions, or return None if no model was run with more than one."""
    scored = [entry for entry in entries if entry.first.output == "errors" and entry.first.names["model"] != "random"]
    if not _is_crossed(scored):
        return None
    grid: Grid = group_by(scored, lambda entry: (entry.scoring, (entry.dataset, entry.model)))
    return _build_ranking(grid, metric, "Scoring functions")


def label_detectors(entries: Sequence[Entry]) -> dict[Entry, str]:
    """Return each entry's method. Beside other models, all the settings of one model are one method."""
    is_one_model = len({entry.first.names["model"] for entry in entries}) == 1
    has_many_scorings = len({entry.scoring for entry in entries if entry.first.output == "errors"}) > 1
    labels: dict[Entry, str] = {}
    for (model, scoring), members in group_by(entries, lambda e: (e.first.names["model"], e.scoring)).items():
        output = members[0].first.output
        suffix = f", own {output}" if output != "errors" else f", {scoring}" * has_many_scorings
        is_pooled = not is_one_model and len({entry.model for entry in members}) > 1
        pooled_label = f"{members[0].get_name('model', model)} (mean of its settings)"
        labels |= {entry: (pooled_label if is_pooled else entry.model) + suffix for entry in members}
    return labels


def build_chance_rows(entries: Sequence[Entry], columns: list[tuple[str, str]], threshold: str) -> list[Row]:
    """Return the rows of random scores at `threshold` and of an always-on alarm. Columns are (dataset, metric)."""
    chance = {entry.dataset: cell.chance for entry in entries for cell in entry.cells if cell.chance}
    is_threshold_free = all(metric in THRESHOLD_FREE for _, metric in columns)
    suffix = "" if is_threshold_free else f" at {entries[0].get_name('threshold', threshold)} {USES_LABELS}"
    rows: list[Row] = []
    for label, baseline in (f"random scores{suffix}", threshold), ("always on", "always_on"):
        values = [(chance.get(dataset, {}).get(baseline, {}).get(metric), metric) for dataset, metric in columns]
        row: Row = ["" if mean is None else Estimate(mean, format=get_number_format(metric)) for mean, metric in values]
        rows += [[CHANCE_PREFIX + label, *row]] if any(row) else []
    return rows


def _is_crossed(entries: Sequence[Entry]) -> bool:
    """Return whether any model was run with more than one scoring function."""
    return len({(entry.model, entry.scoring) for entry in entries}) > len({entry.model for entry in entries})


def _rank_detectors(entries: Sequence[Entry], metric: str, subject: str) -> Ranking:
    """A method with several settings averages those that have a value on the most datasets."""
    grid: Grid = {}
    for method, members in group_by(entries, label_detectors(entries).__getitem__).items():
        variants = group_by(members, lambda entry: entry.model).values()
        coverages = [{entry.dataset for entry in variant if entry.get_estimate(metric)} for variant in variants]
        widest = max(coverages, key=len)
        kept = [entry for variant, coverage in zip(variants, coverages) if coverage == widest for entry in variant]
        grid |= {(method, (dataset,)): group for dataset, group in group_by(kept, lambda entry: entry.dataset).items()}
    return _build_ranking(grid, metric, subject, is_exchangeable=not _is_crossed(entries))


def _build_ranking(grid: Grid, metric: str, subject: str, is_exchangeable: bool = True) -> Ranking:
    entries = [entry for members in grid.values() for entry in members]
    keys_by_method = group_by(grid, lambda key: key[0])
    blocks = sorted({block for _, block in grid})
    available = {
        method: {key[1] for key in keys if all(entry.get_estimate(metric) for entry in grid[key])}
        for method, keys in keys_by_method.items()
    }
    ranked, complete = select_complete(available, blocks)
    comparison = _compare_methods(grid, ranked, complete, metric, is_exchangeable) if complete else None
    unranked = [method for method in keys_by_method if method not in ranked]
    methods, datasets = [*ranked, *unranked], group_by(blocks, lambda block: block[0])
    columns = []
    for dataset_blocks in datasets.values():
        shown = [block for block in dataset_blocks if block in complete] or dataset_blocks
        pools = ([entry for block in shown for entry in grid.get((method, block), [None])] for method in methods)
        columns.append(mark_best([_average_entries(pool, metric) for pool in pools], metric))
    labels = [
        append_markers(method, (entry for key in keys_by_method[method] for entry in grid[key]), metric)
        for method in methods
    ]
    header, rows = ["Method", *datasets], [[label, *values] for label, *values in zip(labels, *columns)]
    if comparison:
        header += _append_test_columns(rows, comparison)
        rows[: len(ranked)] = [rows[index] for index in np.argsort(comparison.mean_ranks, kind="stable")]
    chance_threshold = "best_f" if entries[0].first.names["threshold"] == "best_f" else "top_k"
    rows += build_chance_rows(entries, [(dataset, metric) for dataset in datasets], chance_threshold)
    notes = [
        describe_tests(comparison, ranked),
        *(describe_coverage(unranked, blocks, complete, comparison.block_count) if comparison else []),
        *format_legend("".join(str(row[0]) for row in rows)),
        describe_seeds(entries),
        *describe_conditions(entries, metric),
    ]
    padded_rows = [row + [""] * (len(header) - len(row)) for row in rows]
    table = Table(f"{subject}: {describe_view(entries[0], metric)}", header, padded_rows, notes)
    return Ranking(table, labels[: len(ranked)], comparison)


def _compare_methods(
    grid: Grid, methods: list[str], blocks: list[Block], metric: str, is_exchangeable: bool
) -> Comparison:
    """Test the methods with their protocol's settings. By default the blocks of one data source are averaged first."""
    cell = grid[methods[0], blocks[0]][0].first
    protocol = complete_protocol(cell.names["protocol"], cell.settings["protocol"])
    by_source = protocol["friedman_blocks"] == "datasets"
    independent = group_by(blocks, lambda block: get_data_source(grid[methods[0], block][0]) if by_source else block)
    values = [
        [fmean([entry.get_mean(metric) for block in group for entry in grid[method, block]]) for method in methods]
        for group in independent.values()
    ]
    return compare_ranks(get_metric_sign(metric) * np.array(values), protocol["correct_for_selection"], is_exchangeable)


def _append_test_columns(rows: list[Row], comparison: Comparison) -> list[str]:
    """Extend the first rows, which are the ranked methods', and return the new columns' names."""
    ranks = sorted(set(comparison.mean_ranks.tolist()))
    for row, rank in zip(rows, comparison.mean_ranks.tolist()):
        row.append(Estimate(rank, best=rank == ranks[0], format=".2f", is_second=rank in ranks[1:2]))
    if comparison.adjusted_p_values is None:
        return ["Mean rank"]
    for index, (row, p_value) in enumerate(zip(rows, comparison.adjusted_p_values.tolist())):
        row.append("" if index == comparison.best_index else Estimate(p_value, format=".3g"))
    return ["Mean rank", "Adjusted p"]


def _average_entries(entries: Sequence[Entry | None], metric: str) -> str | Estimate:
    """Return the mean over `entries`, with its deviation if they have the same seeds, or the reason for no value."""
    present = [entry for entry in entries if entry]
    if len(present) < len(entries):
        return "not run"
    estimates = [estimate for entry in present if (estimate := entry.get_estimate(metric))]
    if len(estimates) < len(present):
        return "failed" if any(entry.failed for entry in present) else "undefined"
    if len(estimates) == 1:
        return estimates[0]
    if len({tuple(cell.seed for cell in entry.cells) for entry in present}) > 1:
        return Estimate(fmean(estimate.mean for estimate in estimates))
    by_seed = zip(*(entry.cells for entry in present))
    return Estimate.from_values([fmean([cell.metrics[metric] for cell in cells]) for cells in by_seed])
