"""Write the report's directory: the page, each table and figure as files, a bibliography and a LaTeX document."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from benchmark.ranking.entries import Entry
from benchmark.ranking.tables import Table
from benchmark.report.charts import Chart
from benchmark.report.citations import format_bibtex, list_citations
from benchmark.report.contents import Group, Section, build_sections, build_views
from benchmark.report.exports import format_cells_csv, format_csv, format_markdown, make_slug
from benchmark.report.figures import draw_chart
from benchmark.report.latex import format_latex_document, format_latex_figure, format_latex_table
from benchmark.report.options import OPTIONS_NAME, ReportOptions
from benchmark.report.page import list_metric_definitions, render_page
from benchmark.report.timeline import Timeline
from benchmark.report.tsb_ad import format_submission_files
from benchmark.storage.ownership import OutputDirectory

PAGE_NAME = "index.html"
SUFFIXES = {"tables": ("csv", "md", "tex"), "figures": ("pdf", "png", "tex")}
DOCUMENT_SECTIONS = "Rankings", "Differences", "Ablations"


def write_report(
    entries: Sequence[Entry],
    directory: Path,
    options: ReportOptions,
    timelines: Sequence[Timeline] = (),
    timeline_notes: Sequence[str] = (),
) -> list[Path]:
    """Replace the report in `directory`, and return the paths of its files, the page last.

    Args:
        entries: The results to show, to which the selection in `options` is already applied.
        options: Only the tables and figures of `options.metric` are written as files.
        timelines: Downsampled scores for the page; `timeline_notes` say why others are absent.
    """
    views, metrics = build_views(entries), options.metric
    sections = build_sections(views, metrics, options.reference)
    contents: dict[str, str | bytes] = {
        "tables/cells.csv": format_cells_csv(entries),
        OPTIONS_NAME: options.format_stored(),
    }
    contents |= format_submission_files(entries)
    stems: dict[int, str] = {}  # by id(item)
    stem_counts: Counter[str] = Counter()
    floats: dict[str, list[str]] = {}
    for section, group, item in iterate_exported_items(sections, metrics):
        if id(item) not in stems:
            stem = f"{'tables' if isinstance(item, Table) else 'figures'}/{make_slug(item.title)}"
            stem_counts[stem] += 1
            stem = stems[id(item)] = f"{stem}-{stem_counts[stem]}" if stem_counts[stem] > 1 else stem
            defined = replace(item, notes=[*item.notes, *list_metric_definitions(item, group.metric)])
            contents |= {f"{stem}.{suffix}": content for suffix, content in _render_item(defined, stem).items()}
        if section.title in DOCUMENT_SECTIONS and group.view and group.view.is_headline:
            floats.setdefault(section.title, []).append(stems[id(item)])
    citations = list_citations(entries, metrics)
    contents["references.bib"] = format_bibtex(list_citations(entries, views[0].list_metrics(metrics)))
    contents["report.tex"] = format_latex_document(floats, citations)
    contents[PAGE_NAME] = render_page(views, sections, metrics, stems, timelines, timeline_notes)
    encoded = {name: content.encode() if isinstance(content, str) else content for name, content in contents.items()}
    OutputDirectory(directory, _find_linked_files).write_files(encoded)
    return [directory / name for name in contents]


def iterate_exported_items(
    sections: Sequence[Section], metrics: Sequence[str]
) -> Iterator[tuple[Section, Group, Table | Chart]]:
    """Yield the tables of `metrics` at every threshold, and their charts at each protocol's headline threshold."""
    for section in sections:
        for group in (group for group in section.groups if group.metric in (None, *metrics)):
            is_headline = not group.view or group.view.is_headline
            for item in group.items:
                if isinstance(item, Table) or (isinstance(item, Chart) and is_headline):
                    yield section, group, item


def _render_item(item: Table | Chart, stem: str) -> dict[str, str | bytes]:
    """Return the contents of the item's files by suffix."""
    label = stem.partition("/")[2]
    if isinstance(item, Table):
        return {"csv": format_csv(item), "md": format_markdown(item), "tex": format_latex_table(item, label)}
    figure = draw_chart(item)
    return {"pdf": figure.render_file("pdf"), "png": figure.render_file("png"), "tex": format_latex_figure(item, label)}


def _find_linked_files(directory: Path) -> list[str]:
    """Identify a report without a manifest, as those of 0.2.0: its page, and the files that the page links to."""
    path = directory / PAGE_NAME
    page = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    if "<title>Anomaly detection benchmark</title>" not in page or 'href="tables/cells.csv"' not in page:
        return []
    names = [PAGE_NAME, *re.findall(r'href="((?:tables|figures)/[\w.-]+|report.tex|references.bib)"', page)]
    stems = re.findall(r'"stem":"((tables|figures)/[\w-]+)"', page)
    names += [f"{stem}.{suffix}" for stem, kind in stems for suffix in SUFFIXES[kind]]
    return names + [OPTIONS_NAME] * bool(stems)
