"""The statements that open the report: which method leads, how certain that is, and what failed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from benchmark.ranking.entries import Entry, Estimate, get_metric_sign
from benchmark.ranking.tables import CHANCE_PREFIX, Ranking


@dataclass(frozen=True)
class Headline:
    label: str
    value: str
    detail: str
    status: Literal["neutral", "warning", "error"] = "neutral"


@dataclass(frozen=True)
class Headlines:
    items: list[Headline]


def build_headlines(ranking: Ranking, metric: str, all_entries: Sequence[Entry]) -> Headlines:
    """Summarize `ranking`. Failures are counted over `all_entries`."""
    items = [_describe_leader(ranking), _describe_significance(ranking), _compare_with_chance(ranking, metric)]
    return Headlines([*filter(None, items), _count_failures(all_entries)])


def _describe_leader(ranking: Ranking) -> Headline:
    if not (comparison := ranking.comparison):
        return Headline("Best mean rank", "None", "Too few methods have a value of this metric.", "warning")
    best_rank = comparison.mean_ranks.min()
    first, *tied = (method for method, rank in zip(ranking.methods, comparison.mean_ranks) if rank == best_rank)
    detail = f"{best_rank:.2f} among {_format_count(len(ranking.methods), 'method')}."
    return Headline("Best mean rank", first, detail + f" Tied with {_format_count(len(tied), 'other')}." * bool(tied))


def _describe_significance(ranking: Ranking) -> Headline | None:
    if not (comparison := ranking.comparison):
        return None
    label = "How sure"
    if comparison.p_value is None:
        return Headline(label, "Not tested", "Friedman's test needs at least two methods and two datasets.", "warning")
    detail = f"Friedman p = {comparison.p_value:.2g} over {_format_count(comparison.block_count, 'dataset')}."
    if not (worse_count := comparison.is_worse.sum()):
        return Headline(label, "No significant lead", f"{detail} See Differences for intervals.", "warning")
    return Headline(
        label, f"Beats {worse_count} of {len(ranking.methods) - 1}", f"{detail} Hochberg's procedure at 0.05."
    )


def _compare_with_chance(ranking: Ranking, metric: str) -> Headline | None:
    """Compare the table's first row with its chance rows."""
    rows, sign = ranking.table.rows, get_metric_sign(metric)
    chance_rows = [row for row in rows if str(row[0]).startswith(CHANCE_PREFIX)]
    is_better = {
        dataset: all(sign * (value.mean - baseline.mean) > 0 for baseline in baselines)
        for dataset, value, *column in zip(ranking.table.header, rows[0], *chance_rows)
        if isinstance(value, Estimate) and (baselines := [item for item in column if isinstance(item, Estimate)])
    }
    if not is_better or not ranking.comparison:
        return None
    value = f"{sum(is_better.values())} of {_format_count(len(is_better), 'dataset')}"
    if behind := [dataset for dataset in is_better if not is_better[dataset]]:
        return Headline(
            "Better than chance", value, f"The leading method is no better on {', '.join(behind)}.", "warning"
        )
    return Headline(
        "Better than chance", value, "The leading method's mean against random scores and an always-on alarm."
    )


def _count_failures(entries: Sequence[Entry]) -> Headline:
    cells = [cell for entry in entries for cell in entry.cells if cell.source == "own"]
    failed_count, total = sum(cell.status == "failed" for cell in cells), _format_count(len(cells), "cell")
    if not failed_count:
        return Headline("Failures", "None", f"{total} finished.")
    return Headline("Failures", f"{failed_count:,} of {total}", "They are listed below.", "error")


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
