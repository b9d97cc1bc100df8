"""The sources of the shipped datasets, models, scoring functions, thresholds and metrics, as BibTeX."""

import re
from collections.abc import Sequence
from pathlib import Path

from benchmark.ranking.entries import Entry

type Citations = dict[str, dict[str, Sequence[str]]]  # by heading and display name, the BibTeX keys

BIBLIOGRAPHY_PATH = Path(__file__).with_name("papers") / "references.bib"
HEADINGS = {
    "dataset": "Datasets",
    "model": "Models",
    "scoring": "Scoring functions",
    "threshold": "Thresholds",
    "metric": "Metrics",
}
STATISTICS: dict[str, Sequence[str]] = {"Friedman's test": ["demsar2006"], "Hochberg's procedure": ["hochberg1988"]}


def load_bibliography() -> dict[str, tuple[str, list[str]]]:
    """Return each entry's text by key, and the options such as `model=uae` that the comment above it lists."""
    pattern = r"^(?:% cited by: (.*)\n)?(@\w+\{(\w+),\n(?:  .*\n)+\})$"
    matches = re.findall(pattern, BIBLIOGRAPHY_PATH.read_text(encoding="utf-8"), re.MULTILINE)
    return {key: (text, options.split()) for options, text, key in matches}


def list_citations(entries: Sequence[Entry], metrics: Sequence[str]) -> Citations:
    """Return the keys for everything that `entries` and `metrics` use. A user's own components have none."""
    bibliography, citations = load_bibliography(), {}
    for group, heading in HEADINGS.items():
        names = metrics if group == "metric" else sorted({entry.first.names[group] for entry in entries})
        citations[heading] = {
            entries[0].get_name(group, name): [
                key for key, (_, options) in bibliography.items() if f"{group}={name}" in options
            ]
            for name in names
        }
    return {**citations, "Statistics": STATISTICS}  # type: ignore[dict-item]


def format_bibtex(citations: Citations) -> str:
    keys = {key for names in citations.values() for keys in names.values() for key in keys}
    return "\n".join(f"{text}\n" for key, (text, _) in load_bibliography().items() if key in keys)
