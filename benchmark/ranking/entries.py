"""Entries: groups of cells that differ only in their seed. Cells that differ in anything else are never pooled."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import sqrt
from statistics import fmean
from typing import Any

import numpy as np

from benchmark.metrics.registry import DIAGNOSIS_METRICS, METRICS
from benchmark.ranking.display_names import get_identifier
from benchmark.results.cells import GROUPS, Cell
from benchmark.results.identity import complete_variant, get_protocol_label

type NameGetter = Callable[[str, str], str]  # (config group or "metric", name) -> the name to show

THRESHOLD_FREE = ("auroc", "auprc", "vus_pr", "vus_roc", *DIAGNOSIS_METRICS, "fit_s", "validation_loss")
USES_LABELS, LOOKS_AHEAD, IS_PUBLISHED = "†", "‡", "§"
MARKERS = {
    USES_LABELS: "its threshold used the test labels",
    LOOKS_AHEAD: "it looks ahead",
    IS_PUBLISHED: "a published baseline that ships with the package",
}


def group_by[Item, Key: Hashable](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Return `items` grouped by `key`, in order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def get_metric_sign(metric: str) -> int:
    """Return 1 if higher values of `metric` are better, and -1 if lower values are."""
    return -1 if metric == "validation_loss" or (metric in METRICS and METRICS[metric].is_lower_better) else 1


@dataclass(frozen=True, slots=True)
class Estimate:
    """A number in a table, with its standard deviation or its confidence interval if it has one."""

    mean: float
    deviation: float | None = None
    best: bool = False
    format: str = ".3f"
    is_second: bool = False
    interval: tuple[float, float] | None = None

    @classmethod
    def from_values(cls, values: Sequence[float]) -> "Estimate":
        """Return the mean and sample standard deviation. Equal values, as of a deterministic model, have none."""
        if min(values) == max(values):
            return cls(values[0])
        mean = fmean(values)
        return cls(mean, sqrt(sum((value - mean) ** 2 for value in values) / (len(values) - 1)))

    def format_parts(self) -> tuple[str, str]:
        """Return the text of the mean, and that of its uncertainty, which is empty if it rounds to zero."""
        mean = f"{self.mean:{self.format}}"
        if self.interval:
            return mean, f"[{self.interval[0]:{self.format}}, {self.interval[1]:{self.format}}]"
        deviation = f"{self.deviation or 0:{self.format}}"
        return mean, f"± {deviation}" if deviation.strip("+0.%") else ""

    def __str__(self) -> str:
        return " ".join(self.format_parts()).rstrip()


@dataclass(frozen=True, eq=False)
class Entry:
    """Each label is an option's name, followed by the settings that distinguish it from the option's other variants."""

    dataset: str
    model: str
    scoring: str
    threshold: str
    protocol: str
    cells: list[Cell]
    get_name: NameGetter = get_identifier
    _estimates: dict[str, Estimate | None] = field(default_factory=dict, init=False, repr=False)
    _entity_values: dict[str, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @property
    def first(self) -> Cell:
        return self.cells[0]

    @cached_property
    def failed(self) -> bool:
        return any(cell.status != "done" for cell in self.cells)

    @cached_property
    def markers(self) -> frozenset[str]:
        flags = {
            USES_LABELS: any(cell.uses_labels for cell in self.cells),
            LOOKS_AHEAD: any(cell.lookahead for cell in self.cells),
            IS_PUBLISHED: any(cell.source == "published" for cell in self.cells),
        }
        return frozenset(marker for marker, is_set in flags.items() if is_set)

    @property
    def detector(self) -> str:
        """The label of the model and its scoring function."""
        return f"{self.model}, {self.scoring}"

    def get_estimate(self, metric: str) -> Estimate | None:
        """Return the mean over seeds. It is None if a seed failed, since the other seeds' mean would be biased."""
        if metric not in self._estimates:
            values = [cell.metrics[metric] for cell in self.cells if metric in cell.metrics]
            is_complete = not self.failed and len(values) == len(self.cells)
            self._estimates[metric] = Estimate.from_values(values) if is_complete else None
        return self._estimates[metric]

    def get_mean(self, metric: str) -> float:
        """Return the mean over seeds, or NaN if there is none."""
        return estimate.mean if (estimate := self.get_estimate(metric)) else np.nan

    def get_entity_values(self, metric: str) -> np.ndarray:
        """Return the values with shape [seed, entity], NaN where `metric` is undefined."""
        if metric not in self._entity_values:
            undefined = [None] * len(self.first.data["entities"])
            self._entity_values[metric] = np.array(
                [cell.per_entity.get(metric, undefined) for cell in self.cells], float
            )
        return self._entity_values[metric]


def format_markers(entries: Iterable[Entry], metric: str = "") -> str:
    """Return the markers that apply to any of `entries` for `metric`."""
    markers = set[str]().union(*(entry.markers for entry in entries))
    markers -= {USES_LABELS} if metric in THRESHOLD_FREE else set()
    return "".join(marker for marker in MARKERS if marker in markers)


def append_markers(label: str, entries: Iterable[Entry], metric: str = "") -> str:
    return f"{label} {format_markers(entries, metric)}".rstrip()


def format_legend(text: str) -> list[str]:
    """Return a list of at most one note, which explains the markers in `text`."""
    explanations = [f"{marker} {meaning}" for marker, meaning in MARKERS.items() if marker in text]
    return ["; ".join(explanations) + "."] if explanations else []


def build_entries(cells: Sequence[Cell], get_name: NameGetter = get_identifier) -> list[Entry]:
    """Group `cells` into entries, sorted by label. `get_name` names their options, here and in every table."""
    entries = []
    protocols = map(get_protocol_label, cells, _build_labels(cells, "protocol", get_name))
    for protocol, pairs in sorted(group_by(zip(protocols, cells), lambda pair: pair[0]).items()):
        members = sorted((cell for _, cell in pairs), key=lambda cell: cell.seed)
        labels = zip(*(_build_labels(members, group, get_name) for group in GROUPS[:-1]))
        groups = group_by(zip(labels, members), lambda pair: pair[0])
        for key in sorted(groups, key=lambda key: ([label.casefold() for label in key], key)):
            dataset, model, scoring, threshold = key
            entry_cells = [cell for _, cell in groups[key]]
            entries.append(Entry(dataset, model, scoring, threshold, protocol, entry_cells, get_name))
    return entries


def _build_labels(cells: Sequence[Cell], group: str, get_name: NameGetter) -> list[str]:
    """Return each cell's label for `group`. Two labels are equal only if the option and its properties are."""
    keys = [
        (cell.names[group], str(cell.variants[group]), cell.data["fingerprint"], len(cell.data["entities"]))
        for cell in cells
    ]
    identities = {
        key: (key[0], json.dumps(_get_properties(cell, group), sort_keys=True))
        for key, cell in dict(zip(keys, cells)).items()
    }
    labels: dict[tuple[str, str], str] = {}
    for name, variants in group_by(sorted(set(identities.values())), lambda pair: get_name(group, pair[0])).items():
        labels |= zip(variants, _label_variants(name, [json.loads(text) for _, text in variants]))
    return [labels[identities[key]] for key in keys]


def _label_variants(name: str, variants: list[dict[str, Any]]) -> list[str]:
    """Append the settings that differ between `variants`, and a number if those do not make the labels unique."""
    keys = sorted({key for variant in variants for key in variant})
    differing = [key for key in keys if any(variant.get(key) != variants[0].get(key) for variant in variants)]
    without_data = [key for key in differing if key != "data"]
    if len({str([variant.get(key) for key in without_data]) for variant in variants}) == len(variants):
        differing = without_data
    suffixes = [
        ", ".join(f"{key}={variant[key]}" for key in differing if key in variant and "${" not in str(variant[key]))
        for variant in variants
    ]
    labels = [f"{name} ({suffix})" if suffix else name for suffix in suffixes]
    return labels if len(set(labels)) == len(labels) else [f"{text} #{index}" for index, text in enumerate(labels, 1)]


def _get_properties(cell: Cell, group: str) -> dict[str, Any]:
    settings = complete_variant(cell, group)
    if group != "dataset":
        return settings
    return settings | {"n_entities": len(cell.data["entities"]), "data": cell.data["fingerprint"][:8]}
