"""The report's sections, and the tables and charts in each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from benchmark.metrics.registry import DIAGNOSIS_METRICS, METRICS
from benchmark.ranking.differences import build_difference_tables, compute_differences
from benchmark.ranking.entity_tests import build_entity_tests
from benchmark.ranking.entries import USES_LABELS, Entry, append_markers, group_by
from benchmark.ranking.notes import describe_simulated_data, describe_view
from benchmark.ranking.tables import Table, build_scoring_ranking, iterate_model_rankings
from benchmark.report import charts, published, summaries, tsb_ad
from benchmark.report.ablations import build_ablation_charts
from benchmark.report.charts import Chart
from benchmark.report.headlines import Headlines, build_headlines
from benchmark.report.summaries import Heatmap

type Item = Table | Chart | Heatmap | Headlines

THRESHOLD_ORDER = "top_k", "best_f", "auto", "val_max"
# The page can switch to every other metric. These are offered only if the report ranks by them.
SECONDARY_METRICS = {
    *("affiliation_precision", "affiliation_recall", "range_precision", "range_recall", "hitrate_100", "hitrate_150"),
    *("sequence_precision", "sequence_recall", "sequence_f1_offline", "validation_loss", "fit_s"),
}
INTRODUCTIONS = {
    "Summary": "",
    "TSB-AD-M": "Your detectors among the published results of the TSB-AD-M leaderboard, on the same files.",
    "Rankings": "Methods are ranked within each dataset by their mean over seeds. Compare each with the chance rows.",
    "Differences": "Each method minus a reference. An interval that contains 0 is no evidence of a difference.",
    "Entities": "Each method's result on each entity. Select a square to see the signals and scores behind it.",
    "Ablations": "The effect of each setting that a sweep varied, with all other settings fixed.",
    "Models and scoring": "How much the result depends on the model, and how much on the scoring function.",
    "All metrics": "Every method on each dataset. Random scores reach a high point-adjusted F1, so do not rank by it.",
    "Diagnosis": "Whether the channels with the highest scores are the true causes of an event.",
    "Online detection": "Each sequence has one outcome, from its first alarm. Delays include any look-ahead.",
    "Paper against ours": "Only cells on the whole published data with the published settings are compared.",
    "Failed and missing": "No table substitutes a value for these.",
}


@dataclass(frozen=True, eq=False)
class View:
    """The entries of one protocol and threshold, which can be ranked together."""

    entries: list[Entry]
    is_headline: bool  # whether its threshold is the protocol's most widely run one

    @cached_property
    def datasets(self) -> dict[str, list[Entry]]:
        return group_by(self.entries, lambda entry: entry.dataset)

    def list_metrics(self, ranking_metrics: Sequence[str]) -> list[str]:
        """Return `ranking_metrics`, then the other metrics with a value that the page offers."""
        defined = {name for entry in self.entries for name in entry.first.metrics} - SECONDARY_METRICS
        return list(dict.fromkeys([*ranking_metrics, *(name for name in METRICS if name in defined), *sorted(defined)]))


@dataclass(frozen=True)
class Group:
    """Items that open and close together. The page shows them only under their view and metric, if they have one."""

    title: str
    items: Sequence[Item | None]
    is_open: bool = True
    view: View | None = None
    metric: str | None = None


@dataclass(frozen=True)
class Section:
    title: str
    introduction: str
    groups: list[Group] = field(default_factory=list)


type Groups = Iterator[tuple[str, Group]]  # each with its section's title


def build_views(entries: Sequence[Entry]) -> list[View]:
    """Return one view per protocol and threshold, the most widely run first."""

    def get_order(members: list[Entry]) -> tuple[int, int]:
        name = members[0].first.names["threshold"]
        return -len({(entry.dataset, entry.model) for entry in members}), (*THRESHOLD_ORDER, name).index(name)

    ordered = sorted(group_by(entries, lambda entry: (entry.protocol, entry.threshold)).values(), key=get_order)
    headlines = {members[0].protocol: members for members in reversed(ordered)}
    return [View(members, members is headlines[members[0].protocol]) for members in ordered]


def build_sections(
    views: Sequence[View], metrics: Sequence[str], reference: str | None = None, has_other_metrics: bool = True
) -> list[Section]:
    """Return the sections that have content.

    Args:
        metrics: The metrics to rank by.
        reference: The method that paired differences are taken from; see `compute_differences`.
        has_other_metrics: Also build the groups of every other metric, with the main rankings only.
    """
    entries = [entry for view in views for entry in view.entries]
    sections = {title: Section(title, introduction) for title, introduction in INTRODUCTIONS.items()}
    failures, simulation_notes = summaries.build_failure_table(entries), describe_simulated_data(entries)

    def add_groups(groups: Groups, view: View | None = None, metric: str | None = None) -> None:
        for title, group in groups:
            if items := [item for item in group.items if item]:
                for item in items:
                    if isinstance(item, Chart | Heatmap):
                        item.notes.extend(note for note in simulation_notes if note not in item.notes)
                sections[title].groups.append(replace(group, items=items, view=view, metric=metric))

    for view in views:
        for metric in view.list_metrics(metrics) if has_other_metrics else metrics:
            add_groups(_iterate_rankings(view, metric, metric in metrics, entries), view, metric)
            add_groups(_iterate_comparisons(view, metric, reference, entries), view, metric)
            add_groups(_iterate_analyses(view, metric), view, metric)
        add_groups(_iterate_overviews(view), view)
    add_groups(_iterate_shared_groups(views, entries, failures))
    return [section for section in sections.values() if section.groups]


def _iterate_rankings(view: View, metric: str, is_complete: bool, all_entries: list[Entry]) -> Groups:
    model_rankings = iterate_model_rankings(view.entries, metric)
    main = next(model_rankings)
    rankings = [main, build_scoring_ranking(view.entries, metric), *(model_rankings if is_complete else ())]
    for ranking in filter(None, rankings):
        group = Group(ranking.table.title, [ranking.table, charts.build_rank_chart(ranking)])
        yield "Rankings", group
        if ranking is main:
            yield "Summary", Group("", [build_headlines(main, metric, all_entries)])
            yield "Summary", group
    if is_complete and (table := build_entity_tests(view.entries, metric)):
        yield "Rankings", Group(table.title, [table], is_open=False)


def _iterate_comparisons(view: View, metric: str, reference: str | None, all_entries: list[Entry]) -> Groups:
    if differences := compute_differences(view.entries, metric, reference):
        chart = charts.build_difference_chart(differences)
        yield "Differences", Group(chart.title, [chart])
        for table in build_difference_tables(differences):
            yield "Differences", Group(table.title, [table])
    for index, (dataset, entries) in enumerate(view.datasets.items()):
        yield "Entities", Group(dataset, [summaries.build_heatmap(entries, metric)], is_open=index == 0)
    first = view.entries[0]
    threshold_variants = [
        entry
        for entry in all_entries
        if (entry.protocol, entry.first.names["threshold"]) == (first.protocol, first.first.names["threshold"])
    ]
    for chart in [
        *build_ablation_charts(view.entries, metric, ["model", "scoring", "dataset"]),
        *build_ablation_charts(threshold_variants, metric, ["threshold"]),
    ]:
        yield "Ablations", Group(chart.title, [chart])


def _iterate_analyses(view: View, metric: str) -> Groups:
    entries, section = view.entries, "Models and scoring"
    if chart := charts.build_scoring_chart(entries, metric):
        yield section, Group(chart.title, [chart])
    if shares := summaries.compute_variance_shares(entries, metric):
        title = append_markers(f"Share of the variation in {describe_view(entries[0], metric)}", entries, metric)
        bars = charts.build_bar_chart(title, "Share", shares, summaries.VARIANCE_SOURCES, is_stacked=True)
        yield section, Group(title, [bars, summaries.build_dataset_table(title, summaries.VARIANCE_SOURCES, shares)])
    by_scoring = group_by(entries, lambda entry: entry.scoring)
    scoring = max(
        by_scoring, key=lambda name: (len(by_scoring[name]), by_scoring[name][0].first.names["scoring"] == "gauss_d")
    )
    shown = [entry for entry in entries if entry.scoring == scoring or entry.first.output != "errors"]
    for subject, x_metric, y_metric in (
        ("Precision against event recall", "event_recall", "precision"),
        (f"{entries[0].get_name('metric', metric)} against fit time", "fit_s", metric),
    ):
        title = f"{subject} with {scoring} {describe_view(entries[0])}"
        yield section, Group(title, [charts.build_scatter_chart(title, shown, x_metric, y_metric)])


def _iterate_overviews(view: View) -> Groups:
    user_metrics = [name for name in view.list_metrics([]) if name not in METRICS]
    for dataset, entries in view.datasets.items():
        scope = f"on {dataset} {describe_view(entries[0])}"
        table = summaries.build_metrics_table(
            f"All metrics {scope}", entries, [*summaries.OVERVIEW_METRICS, *user_metrics]
        )
        yield "All metrics", Group(table.title, [table])
        if any(entry.get_estimate("sequence_f1") for entry in entries):
            table = summaries.build_metrics_table(f"Online detection {scope}", entries, summaries.ONLINE_METRICS, True)
            by_type = summaries.build_anomaly_type_table(f"By anomaly type {scope}", entries)
            yield "Online detection", Group(table.title, [table, by_type])


def _iterate_shared_groups(views: Sequence[View], all_entries: list[Entry], failures: Table | None) -> Groups:
    """Yield the groups that depend on neither the threshold nor the metric."""
    for view in (view for view in views if view.is_headline):
        first = view.entries[0]
        if scores := summaries.get_random_f_scores(view.entries):
            title = f"Random scores at their best threshold, {first.protocol} protocol {USES_LABELS}"
            names = [first.get_name("metric", metric) for metric in summaries.F_SCORES]
            bars = charts.build_bar_chart(title, "Value", scores, names, is_stacked=False)
            yield "All metrics", Group(title, [bars, summaries.build_dataset_table(title, names, scores)])
        for dataset, members in view.datasets.items():
            if entries := summaries.sort_entries(
                [entry for entry in members if entry.get_estimate("rc_top3")], "rc_top3"
            ):
                title = f"Diagnosis on {dataset}, {first.protocol} protocol"
                top_channels = next((summaries.build_top_channel_table(e) for e in entries if e.first.events), None)
                table = summaries.build_metrics_table(title, entries, list(DIAGNOSIS_METRICS))
                yield "Diagnosis", Group(title, [table, top_channels])
    for table in tsb_ad.build_leaderboard_tables(all_entries):
        yield "TSB-AD-M", Group(table.title, [table])
    if matches := published.match_paper_values(all_entries):
        for index, table in enumerate(
            [published.build_agreement_table(matches), *published.build_comparison_tables(matches)]
        ):
            yield "Paper against ours", Group(table.title, [table], is_open=index == 0)
    if failures:
        yield "Failed and missing", Group(failures.title, [failures])
        if failed_rows := [row for row in failures.rows if row[-1] != "not run"]:
            yield "Summary", Group("Failed cells", [replace(failures, title="Failed cells", rows=failed_rows)])
