import shutil
from itertools import product

import numpy as np
import pytest

from benchmark.ranking.display_names import get_display_name
from benchmark.ranking.entries import build_entries
from benchmark.report.options import ReportOptions
from benchmark.report.timeline import build_timeline
from benchmark.report.writing import write_report
from tests.report.names import ENTITIES, SPECIAL_NAMES
from tests.results.cells import make_entity_cell


def make_report_cells():
    """Return cells whose Fc1 increases with the model's index, and whose VUS-PR decreases with it."""
    rng, cells = np.random.default_rng(0), []
    models = [("lstm_ae", 10), ("lstm_ae", 20), *((name, None) for name in SPECIAL_NAMES), ("uae", None)]
    events = [
        {"entity": "a", "row": row, "causes": [name], "top": SPECIAL_NAMES[:3]}
        for row, name in enumerate(SPECIAL_NAMES * 10)
    ]
    for dataset, (index, (model, window)), threshold, seed in product(
        ("msl", "a_b&c%"), enumerate(models), ("top_k", "auto"), range(2)
    ):
        values = 0.1 * (index + 1) + rng.uniform(0, 0.05, len(ENTITIES)) + 0.1 * (threshold == "top_k")
        cell = make_entity_cell(
            model,
            values.tolist(),
            ENTITIES,
            dataset,
            scoring="gauss_d_k",
            threshold=threshold,
            seed=seed,
            events=events,
        )
        cell.id, cell.lookahead = f"{len(cells):020x}", index == 3
        cell.variants = cell.settings = cell.variants | {"model": {"window": window} if window else {}}
        cell.per_entity["vus_pr"] = (1 - values).tolist()
        cell.metrics |= {"vus_pr": 1 - values.mean(), "rc_top3": 1}
        cell.source = "published" if model == "uae" else "own"
        cells.append(cell)
    error = f"out of memory in /{'long_path/' * 8}"
    return [
        *cells,
        make_entity_cell("ocan", [0] * len(ENTITIES), ENTITIES, scoring="gauss_d_k", status="failed", error=error),
    ]


@pytest.fixture(scope="package")
def report_directory(tmp_path_factory):
    """A report with special characters in its names, an ablation, a failed cell, and timelines of LSTM-AE on MSL."""
    cells, rng, rows = make_report_cells(), np.random.default_rng(0), np.arange(4000)
    labels = (rows >= 1000) & (rows < 1200)
    timelines = [
        build_timeline(
            cell.id,
            entity,
            scores=(scores := rng.random(len(rows)) + labels * cell.variants["model"]["window"]),
            threshold=5,
            alarms=scores > 5,
            labels=labels,
            signals=np.sin(rows[:, None] / [10, 20, 30, 40]),
            channels=SPECIAL_NAMES,
            channel_totals=np.array([4, 1, 3, 2]),
        )
        for cell in cells
        if cell.title == "msl lstm_ae gauss_d_k top_k seed=0"
        for entity in ENTITIES[:2]
    ]
    directory = tmp_path_factory.mktemp("report") / "report"
    write_report(build_entries(cells, get_display_name), directory, ReportOptions(), timelines)
    return directory


@pytest.fixture
def require_latex():
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex on the PATH")
