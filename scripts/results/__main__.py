"""Regenerate results/ from its committed cells: python scripts/results [--add RESULTS_DIR ...]"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmark.ranking.display_names import get_display_name
from benchmark.ranking.entries import Entry, Estimate, build_entries, group_by
from benchmark.ranking.tables import Row, Table, build_model_rankings
from benchmark.report.charts import Chart
from benchmark.report.contents import build_sections, build_views
from benchmark.report.exports import format_markdown, make_slug
from benchmark.report.figures import draw_chart
from benchmark.report.writing import iterate_exported_items
from benchmark.results.baselines import PUBLISHED, load_published_cells, write_archive
from benchmark.results.cells import Cell, ResultStore, merge_cells
from benchmark.results.identity import drop_superseded

type PageItem = tuple[str, Table | Chart]  # the name of a page, and an item on it

SECTIONS_FOR_ALL_THRESHOLDS = "Rankings", "Online detection"


def add_cells(directories: Sequence[Path]) -> None:
    """Merge the cells of these results directories into the committed archives."""
    new_cells = [cell for directory in directories for cell in ResultStore(directory).load_cells()]
    cells = drop_superseded(merge_cells([*load_published_cells(source="own"), *new_cells]))
    for name, members in group_by(cells, lambda cell: f"{cell.names['protocol']}-{cell.names['dataset']}").items():
        write_archive(members, PUBLISHED / f"{name}.jsonl.xz")


def build_run_table(entries: Sequence[Entry]) -> Table:
    rows: list[Row] = []
    for (dataset, model), members in group_by(entries, lambda entry: (entry.dataset, entry.model)).items():
        cell, seeds = members[0].first, sorted({cell.seed for entry in members for cell in entry.cells})
        properties = (
            cell.settings["model"].get("max_epochs", ""),
            len(cell.data["entities"]),
            cell.environment["device"],
        )
        cell_count = Estimate(sum(len(entry.cells) for entry in members), format=".0f")
        rows.append([dataset, model, ", ".join(map(str, seeds)), *map(str, properties), cell_count])
    return Table("What was run", ["Dataset", "Model", "Seeds", "Maximum epochs", "Entities", "Device", "Cells"], rows)


def build_complete_rankings(cells: list[Cell], datasets: set[str]) -> list[PageItem]:
    """Rank the models that were run on all of `datasets`, on those datasets alone."""
    cells = [cell for cell in cells if cell.names["dataset"] in datasets and cell.names["threshold"] == "top_k"]
    models = group_by(cells, lambda cell: cell.names["model"]).values()
    complete = [cell for group in models if {cell.names["dataset"] for cell in group} == datasets for cell in group]
    rankings = build_model_rankings(build_entries(complete, get_display_name), "fc1")
    return [("complete-rankings", ranking.table) for ranking in rankings]


def iterate_study_items(cells: list[Cell], metric: str) -> Iterator[PageItem]:
    """Yield the tables and charts of the report of `cells`, on one page per section."""
    entries = build_entries(cells, get_display_name)
    yield "what-was-run", build_run_table(entries)
    sections = build_sections(build_views(entries), [metric], has_other_metrics=False)
    for section, group, item in iterate_exported_items(sections, [metric]):
        is_headline = not group.view or group.view.is_headline
        if section.title != "Summary" and (is_headline or section.title in SECTIONS_FOR_ALL_THRESHOLDS):
            yield make_slug(section.title), item


def build_studies() -> dict[str, list[PageItem]]:
    real = [cell for name in ("skab", "msl", "smap", "smd") for cell in load_published_cells(f"default-{name}", "own")]
    simulated, paper = load_published_cells("default-path_sim", "own"), load_published_cells("paper-*", "own")
    first_fold = [cell for cell in simulated if cell.settings["dataset"]["fold"] == 0]
    return {
        "garg2021": [
            *iterate_study_items(paper, "fc1"),
            *build_complete_rankings(paper, {"skab", "msl", "smap"}),
            *build_complete_rankings(paper, {"skab", "msl"}),
        ],
        "default": [
            *iterate_study_items(real, "fc1"),
            *build_complete_rankings(real, {"skab", "msl", "smap"}),
        ],
        "path_like": list(iterate_study_items(first_fold, "sequence_f1")),
    }


def write_studies(output_directory: Path, has_figures: bool) -> None:
    for name, items in build_studies().items():
        (output_directory / name / "figures").mkdir(parents=True, exist_ok=True)
        for page, page_items in group_by(items, lambda pair: pair[0]).items():
            parts = []
            for _, item in page_items:
                if isinstance(item, Table):
                    parts.append(format_markdown(item))
                    continue
                path = f"figures/{make_slug(item.title)}.png"
                parts.append(f"![{item.title}]({path})\n\n{' '.join([f'{item.title}.', *item.notes])}\n")
                if has_figures:
                    draw_chart(item).savefig(output_directory / name / path, dpi=150, pil_kwargs={"optimize": True})
            (output_directory / name / f"{page}.md").write_text("\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--add", nargs="+", type=Path, help="first merge the cells of these results directories")
    parser.add_argument("--out", type=Path, default=PUBLISHED.parent)
    parser.add_argument("--no-figures", action="store_true")
    arguments = parser.parse_args()
    if arguments.add:
        add_cells(arguments.add)
    write_studies(arguments.out, not arguments.no_figures)
