"""Rank tables and figures from a data frame of `benchmark.load_results`, or from any selection of its rows."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from benchmark.core.exceptions import InputError
from benchmark.core.settings import validate_value
from benchmark.ranking.differences import Differences, build_difference_tables, compute_differences
from benchmark.ranking.display_names import get_display_name
from benchmark.ranking.entries import Entry, build_entries
from benchmark.ranking.tables import Ranking, Table, build_scoring_ranking, iterate_model_rankings
from benchmark.report.ablations import build_ablation_charts
from benchmark.report.charts import build_difference_chart, build_rank_chart
from benchmark.report.exports import format_markdown, make_slug, split_columns
from benchmark.report.figures import StyledFigure, draw_chart
from benchmark.report.latex import format_latex_table
from benchmark.results.cells import GROUPS
from benchmark.results.frame import build_cells

type RankedGroup = Literal["model", "scoring"]


@dataclass(frozen=True, repr=False)
class ResultTable:
    """A table with its title and notes. It prints, and displays in a notebook, as Markdown."""

    table: Table

    def to_frame(self) -> pd.DataFrame:
        """Return unrounded numbers by method. Deviations and interval limits have their own columns."""
        (name, methods), *columns = split_columns(self.table)
        data = {
            key: values if all(isinstance(value, str | None) for value in values) else pd.to_numeric(values, "coerce")
            for key, values in columns
        }
        return pd.DataFrame(data, index=pd.Index(methods, name=name))

    def to_latex(self, label: str | None = None) -> str:
        """Return a float with the label `tab:<label>`, by default made from the title."""
        return format_latex_table(self.table, label or make_slug(self.table.title))

    def to_markdown(self) -> str:
        return format_markdown(self.table)

    __repr__ = _repr_markdown_ = to_markdown


def rank(results: pd.DataFrame, metric: str = "fc1", by: RankedGroup = "model") -> ResultTable:
    """Rank the methods in `results` over its datasets, with Friedman's test and Hochberg's procedure.

    Args:
        results: Rows of one protocol and one threshold, per cell or per entity.
        metric: The column to rank by.
        by: "model" ranks each pair of a model and a scoring function, and "scoring" the scoring functions.
    """
    return ResultTable(_build_ranking(results, metric, by).table)


def compare(results: pd.DataFrame, reference: str | None = None, metric: str = "fc1") -> dict[str, ResultTable]:
    """Return, by dataset label, each method's paired difference from a reference, with its 95% interval.

    Args:
        results: Rows of one protocol and one threshold, loaded with `per_entity=True`.
        reference: A model's name, optionally with a scoring function and settings: "uae gauss_d lr=0.001". By default
            the best-ranked method that is not a published baseline.
        metric: The column to compare.
    """
    differences = _compute_differences(results, reference, metric)
    return dict(zip(differences.by_dataset, map(ResultTable, build_difference_tables(differences))))


def plot_ranking(results: pd.DataFrame, metric: str = "fc1", by: RankedGroup = "model") -> StyledFigure:
    """Return the critical-difference diagram of `rank` as a Matplotlib figure."""
    if not (chart := build_rank_chart(_build_ranking(results, metric, by))):
        raise InputError("a critical-difference diagram needs at least two methods on at least two datasets")
    return draw_chart(chart)


def plot_differences(results: pd.DataFrame, reference: str | None = None, metric: str = "fc1") -> StyledFigure:
    """Return the intervals of `compare` as a Matplotlib figure."""
    return draw_chart(build_difference_chart(_compute_differences(results, reference, metric)))


def plot_ablation(results: pd.DataFrame, setting: str, metric: str = "fc1") -> StyledFigure:
    """Return `metric` against the column `setting`, such as "model.window", as a Matplotlib figure."""
    group, _, key = setting.partition(".")
    entries = _build_entries(results, metric, ["protocol"])
    charts = [c for c in build_ablation_charts(entries, metric, list({group} & {*GROUPS})) if c.x_label == key]
    if len(charts) != 1:
        raise InputError(f"setting={setting!r} varies for {len(charts)} options in the data frame; exactly 1 is needed")
    return draw_chart(charts[0])


def _build_entries(results: pd.DataFrame, metric: str, constant_groups: list[str]) -> list[Entry]:
    entries = build_entries(build_cells(results), get_display_name)
    if not any(entry.get_estimate(metric) for entry in entries):
        raise InputError(f"metric={metric!r} is not a column with values in the data frame")
    for group in constant_groups:
        if len(labels := sorted({getattr(entry, group) for entry in entries})) > 1:
            raise InputError(
                f"the data frame mixes the {group}s {'; '.join(labels)}. Select the rows of one, "
                f"as in results[results.{group} == {entries[0].first.names[group]!r}]"
            )
    return entries


def _build_ranking(results: pd.DataFrame, metric: str, by: RankedGroup) -> Ranking:
    entries = _build_entries(results, metric, ["protocol", "threshold"])
    if validate_value("by", by, RankedGroup) == "model":
        return next(iterate_model_rankings(entries, metric))
    if not (ranking := build_scoring_ranking(entries, metric)):
        raise InputError("by='scoring' needs a model that was run with more than one scoring function")
    return ranking


def _compute_differences(results: pd.DataFrame, reference: str | None, metric: str) -> Differences:
    if "entity" not in results:
        raise InputError("paired differences need the column 'entity'; use load_results(..., per_entity=True)")
    entries = _build_entries(results, metric, ["protocol", "threshold"])
    if not (differences := compute_differences(entries, metric, reference)):
        raise InputError(f"reference={reference!r} matches no method that shares a dataset with another method")
    return differences
