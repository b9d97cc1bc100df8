from itertools import product

import numpy as np
import pytest

from benchmark.ranking.entries import build_entries
from benchmark.report import summaries
from benchmark.report.ablations import build_ablation_charts
from benchmark.report.charts import build_scatter_chart
from benchmark.report.published import match_paper_values
from benchmark.report.timeline import BIN_COUNT, Envelope
from tests.helpers import make_cell


def test_envelope_keeps_the_peaks_and_small_changes_of_a_large_level():
    values = np.full(1_000_003, 1e6)
    values[[77_777, 1_000_002, 0]] += 9, -4, -np.inf
    extremes = Envelope.from_values(values).decode_values() - 1e6
    assert (extremes.max(), extremes.min(), extremes.shape) == (9, -4, (BIN_COUNT, 2))
    short = np.array([np.nan, 0.123, 0, -7e20, 0])
    np.testing.assert_allclose(Envelope.from_values(short).decode_values()[:, 0], short, rtol=2**-8)


def test_only_the_papers_data_and_settings_are_compared_with_its_values():
    cell = make_cell("msl", "uae", "gauss_d", protocol="paper", value=0.52)
    cells = [
        cell,
        make_cell("skab", "uae", "gauss_d", protocol="paper", value=0.2),
        make_cell("smap", "uae", "gauss_d", protocol="paper", changed={"model.max_epochs": 5}),
        make_cell("smd", "uae", "gauss_d", protocol="paper", data=cell.data | {"differences": ["only 15"]}),
        make_cell("swat", "uae", "gauss_d"),
        make_cell("path_sim", "tevae", "own", "val_max"),
    ]
    values = {match.paper_value: match.status for match in match_paper_values(build_entries(cells))}
    statuses = {value.dataset: values[value] for value in values if (value.table, value.model) == ("Table S6", "uae")}
    assert [statuses[name] for name in ("msl", "skab", "smap", "smd", "swat")] == [
        *("within", "outside", "other settings: model.max_epochs=5", "other data: only 15", "not run"),
    ]
    assert all(value.dataset != "path" for value in values)


def test_variance_is_split_between_model_and_scoring():
    cells = [make_cell("d", f"m{i}", f"s{j}", value=i + 2 * j) for i in range(2) for j in range(2)]
    assert summaries.compute_variance_shares(build_entries(cells), "fc1")["d"] == pytest.approx([0.2, 0.8, 0])


def test_failure_table_lists_failed_cells_and_absent_datasets_but_no_unrequested_seed():
    cells = [
        *(make_cell("a", "m", seed=seed) for seed in range(3)),
        make_cell("b", "m"),
        make_cell("a", "n", status="failed", error="boom\ntraceback"),
        make_cell("a", "baseline", seed=4, source="published"),
    ]
    rows = summaries.build_failure_table(build_entries(cells)).rows
    assert [[*row[1:4], row[-1]] for row in rows] == [["a", "n", "0", "failed: boom"], ["b", "n", "", "not run"]]


def test_legend_lists_only_the_models_that_have_a_point():
    entries = build_entries([make_cell(model="timed"), make_cell(model="untimed", metrics={"fc1": 0.5})])
    assert build_scatter_chart("", entries, "fit_s", "fc1").legend == ["timed †"]


def test_ablation_has_one_chart_per_setting_and_one_line_per_value_of_the_others():
    cells = []
    for window, lr in product((100, 20, 5), (0.1, 0.2)):
        settings = make_cell().variants | {"model": {"window": window, "lr": lr, "fixed": 1}}
        cells.append(make_cell(value=window + lr, variants=settings, settings=settings))
    by_lr, by_window = build_ablation_charts(build_entries(cells), "fc1")
    assert (by_lr.x_label, len(by_lr.legend), by_window.x_categories) == ("lr", 3, ["5", "20", "100"])
    lines = {series.name: series.y for series in by_window.panels[0].series}
    assert lines == {"lr=0.1": [5.1, 20.1, 100.1], "lr=0.2": [5.2, 20.2, 100.2]}
