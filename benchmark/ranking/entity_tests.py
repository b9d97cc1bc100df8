"""Wilcoxon signed-rank tests over the entities of each dataset that has enough of them."""

from collections.abc import Sequence
from math import comb

import numpy as np

from benchmark.ranking.entries import Entry, Estimate, append_markers, format_legend, get_metric_sign, group_by
from benchmark.ranking.notes import describe_view
from benchmark.ranking.statistics import adjust_hochberg, compute_signed_rank_tests
from benchmark.ranking.tables import Row, Table, label_detectors

MIN_ENTITIES = 6  # the smallest sample with which a signed-rank test can reach p < 0.05


def build_entity_tests(entries: Sequence[Entry], metric: str) -> Table | None:
    """Test every detector against each dataset's best. The whole table is one family, of all pairs on all datasets."""
    labels = label_detectors(entries)
    best_detectors: dict[str, str] = {}
    p_values: dict[tuple[str, str], float] = {}
    family_size = 0
    for dataset, dataset_entries in group_by(
        (e for e in entries if e.get_estimate(metric)), lambda e: e.dataset
    ).items():
        detectors = group_by(dataset_entries, labels.__getitem__)
        columns = [
            np.mean([entry.get_entity_values(metric).mean(0) for entry in members], 0) for members in detectors.values()
        ]
        values = get_metric_sign(metric) * np.column_stack(columns)
        values = values[~np.isnan(values).any(1)]
        if len(detectors) > 1 and len(values) >= MIN_ENTITIES:
            best_index, unadjusted = compute_signed_rank_tests(values)
            best = best_detectors[dataset] = list(detectors)[best_index]
            p_values |= {(dataset, name): p_value for name, p_value in zip(detectors, unadjusted) if name != best}
            family_size += comb(len(detectors), 2)
    if not p_values:
        return None
    adjusted = adjust_hochberg(np.array(list(p_values.values())), family_size)
    results: dict[tuple[str, str], str | Estimate] = {
        key: Estimate(p_value, format=".3g") for key, p_value in zip(p_values, adjusted.tolist())
    }
    results |= dict.fromkeys(best_detectors.items(), "best")
    rows: list[Row] = [
        [append_markers(name, members, metric), *(results.get((dataset, name), "") for dataset in best_detectors)]
        for name, members in group_by(entries, labels.__getitem__).items()
    ]
    notes = [
        "P-values against each dataset's best detector, Hochberg-adjusted for all pairs on all these datasets. "
        "Each column supports a claim about its own dataset alone.",
        *format_legend("".join(str(row[0]) for row in rows)),
    ]
    title = f"Signed-rank tests over entities: {describe_view(entries[0], metric)}"
    return Table(title, ["Method", *best_detectors], rows, notes)
