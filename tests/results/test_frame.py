"""Results as a data frame, and the tables and figures made from one."""

import io
import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

import benchmark
from benchmark.core.exceptions import InputError
from benchmark.ranking.display_names import get_display_name
from benchmark.ranking.entries import build_entries
from benchmark.ranking.tables import build_model_rankings
from benchmark.results.cells import ResultStore
from tests.results.cells import make_entity_cell


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store, rng = ResultStore(tmp_path_factory.mktemp("results")), np.random.default_rng(0)
    for dataset, (model, lr), seed in product(("msl", "smap"), [("uae", 0.1), ("uae", 0.2), ("pca", None)], range(2)):
        cell = make_entity_cell(model, rng.random(6).tolist(), dataset=dataset, scoring="gauss_d", seed=seed)
        cell.variants = cell.settings = cell.variants | {"model": {"lr": lr} if lr else {}}
        cell.changed = {"model.lr": lr} if lr == 0.2 else {}
        cell.metrics |= {"validation_loss": lr} if lr else {}
        cell.data = cell.data | {"fingerprint": dataset, "entity_fingerprints": [dataset + name for name in "abcdef"]}
        store.save(replace(cell, finished=2))
    store.save(make_entity_cell("superseded", [1], versions={"evaluation": "0"}, finished=1))
    return store


def test_frame_has_the_documented_columns_and_no_superseded_cell(store):
    frame, by_entity = (benchmark.load_results(store.directory, per_entity) for per_entity in (False, True))
    keys = ["dataset", "model", "scoring", "threshold", "seed", "protocol", "source"]
    assert list(frame)[:10] == [*keys, "model.lr", "validation_loss", "fc1"] and list(by_entity)[:8] == [
        *keys,
        "entity",
    ]
    assert (len(frame), len(by_entity), set(frame.model)) == (12, 72, {"uae", "pca"})
    assert frame.validation_loss.equals(frame["model.lr"]) and set(frame["model.lr"].dropna()) == {0.1, 0.2}
    pd.testing.assert_series_equal(by_entity.groupby("cell").fc1.mean(), frame.set_index("cell").fc1.sort_index())


def test_entities_select_rows_and_average_again(store):
    by_entity = benchmark.load_results(store.directory, per_entity=True)
    frame = benchmark.load_results(store.directory, entities="[a-c]", exclude_entities=["b"])
    expected = by_entity[by_entity.entity.isin(["a", "c"])].groupby("cell").fc1.mean()
    pd.testing.assert_series_equal(frame.set_index("cell").fc1.sort_index(), expected)


def test_loading_imports_neither_torch_nor_hydra_nor_mlflow(store):
    code = "import sys, benchmark; benchmark.load_results(sys.argv[1], baselines='published'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, store.directory], text=True).split()
    assert "pandas" in modules and not {"torch", "hydra", "omegaconf", "mlflow"}.intersection(modules)


@pytest.mark.parametrize("per_entity", [False, True])
def test_ranking_of_a_frame_equals_that_of_the_report(store, per_entity):
    cells = [cell for cell in store.load_cells() if cell.finished == 2]
    expected = build_model_rankings(build_entries(cells, get_display_name), "fc1")[0].table
    frame = benchmark.load_results(store.directory, per_entity)
    table = benchmark.rank(frame).table
    assert [list(map(str, row)) for row in table.rows] == [list(map(str, row)) for row in expected.rows]
    from_csv = benchmark.rank(pd.read_csv(io.StringIO(frame.to_csv(index=False)))).to_frame()
    assert from_csv.MSL.tolist() == pytest.approx([row[1].mean for row in expected.rows[:2]])


def test_rows_from_elsewhere_and_failed_rows_are_ranked_correctly(store):
    frame = benchmark.load_results(store.directory).query("model == 'pca'")
    added = pd.DataFrame({"dataset": ["msl", "smap"], "model": "external", "threshold": "top_k", "fc1": 0.99})
    failed = frame.assign(model="unstable", status=np.where(frame.seed == 1, "failed", "done"))
    table = benchmark.rank(pd.concat([frame, added, failed])).table
    assert [row[0] for row in table.rows] == ["external, own score", "PCA †", "unstable †"]
    assert table.rows[2][1] == "failed"


def test_differences_and_figures_come_from_a_frame(store):
    frame = benchmark.load_results(store.directory, per_entity=True)
    table = benchmark.compare(frame, "uae lr=0.1")["MSL"].to_frame()
    means = frame[frame.dataset == "msl"].groupby("model.lr").fc1.mean()
    row = table.loc["UAE (lr=0.2) †"]
    assert row["Difference low"] < row["Difference"] == pytest.approx(means[0.2] - means[0.1])
    figures = (
        benchmark.plot_ranking(frame),
        benchmark.plot_differences(frame),
        benchmark.plot_ablation(frame, "model.lr"),
    )
    assert [(figure.get_figwidth(), len(figure.axes)) for figure in figures] == [(3.3, 1), (3.3, 2), (3.3, 2)]
    assert figures[2].axes[0].lines[0].get_ydata() == pytest.approx(means.to_numpy())


def test_invalid_input_names_its_cause(store, tmp_path):
    frame = benchmark.load_results(store.directory)
    for call, message in [
        (lambda: benchmark.load_results(tmp_path), "holds no results"),
        (lambda: benchmark.load_results(store.directory, baselines="all"), "baselines='all' is invalid"),
        (lambda: benchmark.rank(pd.concat([frame, frame.assign(threshold="auto")])), "mixes the thresholds"),
        (lambda: benchmark.rank(frame.drop(columns="model.lr")), "duplicate rows for msl uae"),
        (lambda: benchmark.rank(frame, "f2"), "metric='f2'"),
        (lambda: benchmark.rank(frame.drop(columns="model")), "the column 'model'"),
        (lambda: benchmark.compare(frame), "per_entity=True"),
        (lambda: benchmark.plot_ablation(frame, "model.window"), "varies for 0 options"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
