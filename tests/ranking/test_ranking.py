from itertools import permutations, product

import numpy as np
import pytest
from scipy import stats

from benchmark.ranking.display_names import DISPLAY_NAMES, get_display_name
from benchmark.ranking.entity_tests import build_entity_tests
from benchmark.ranking.entries import build_entries
from benchmark.ranking.selection import select_by_validation_loss
from benchmark.ranking.statistics import adjust_hochberg, compare_ranks, compute_signed_rank_tests
from benchmark.ranking.tables import build_model_rankings, build_scoring_ranking
from benchmark.report.charts import build_rank_chart
from benchmark.report.published import load_paper_values
from scripts.error_rates import measure_error_rates
from tests.helpers import list_options, make_cell


def make_paper_entries(*tables):
    values = [value for group in load_paper_values().values() for value in group if value.table in tables]
    cells = [
        make_cell(
            value.dataset,
            value.model,
            value.scoring,
            value=value.value.mean,
            protocol="paper",
            output="score" if value.scoring == "own" else "errors",
        )
        for value in values
    ]
    return build_entries(cells)


def make_grid_cells(values):
    """Return one cell per element of `values`, which has shape [dataset, model]."""
    return [make_cell(f"d{i}", f"m{j}", value=value) for (i, j), value in np.ndenumerate(np.array(values, float))]


def make_variant_cell(group, settings, **fields):
    return make_cell(variants=make_cell().variants | {group: settings}, **fields)


def test_scoring_ranking_reproduces_the_statistics_of_garg_et_al():
    ranking = build_scoring_ranking(make_paper_entries("Figure 3", "Table S6", "Table S7"), "fc1")
    result = ranking.comparison
    assert (result.block_count, round(result.statistic, 3), f"{result.p_value:.3g}") == (70, 103.088, "3.37e-22")
    ranks = dict(zip(ranking.methods, result.mean_ranks.round(3)))
    assert ranks == {"gauss_d_k †": 1.471, "gauss_d †": 2.043, "gauss_s †": 3.15, "error †": 3.336}


def test_model_ranking_reproduces_the_statistics_of_garg_et_al():
    (ranking,) = build_model_rankings(make_paper_entries("Table S6"), "fc1")
    result, names = ranking.comparison, [name.split()[0].strip(",") for name in ranking.methods]
    assert (round(result.statistic, 3), f"{result.p_value:.3g}") == (56.779, "8.67e-08")
    assert (names[result.best_index], round(result.mean_ranks.min(), 3)) == ("uae", 1.571)
    worse = {name for name, is_worse in zip(names, result.is_worse) if is_worse}
    assert worse == {"mscred", "nasa_lstm", "raw_signal", "omnianomaly", "ocan", "dagmm"}
    p_values = dict(zip(names, result.adjusted_p_values.round(4)))
    assert (p_values["mscred"], p_values["lstm_vae"]) == (0.0112, 0.2003)


@pytest.mark.parametrize("seed", range(5))
def test_friedman_hochberg_and_wilcoxon_match_their_definitions(seed):
    rng = np.random.default_rng(seed)
    values, p_values = rng.integers(0, 4, (9, 5)), rng.random(6) ** 2
    assert compare_ranks(values).statistic == pytest.approx(stats.friedmanchisquare(*values.T).statistic)
    expected = [min(other * (p_values >= other).sum() for other in p_values if other >= p) for p in p_values]
    assert adjust_hochberg(p_values) == pytest.approx(expected)
    values = np.hstack([rng.integers(0, 4, (20, 4)), rng.random((20, 3))])
    best_index, batched = compute_signed_rank_tests(values)
    samples = [column[column != 0] for column in (values - values[:, [best_index]]).T]
    assert batched == pytest.approx([stats.wilcoxon(sample).pvalue if len(sample) else 1 for sample in samples])


@pytest.mark.parametrize(
    ("values", "expected_band", "expected_text"),
    [
        ([[1, 1, 1]] * 6, (2, 2), "no evidence"),
        ([[2, 1]] * 8, None, "m0 beats m1"),
        ([[3, 2, 1]] * 6, (1, 2), "m0 beats m2 and is not shown to beat m1"),
        ([[3, 2, 1]] * 2, (1, 3), "so few blocks"),
    ],
)
def test_diagram_and_note_agree_with_the_tests(values, expected_band, expected_text):
    (ranking,) = build_model_rankings(build_entries(make_grid_cells(values)), "fc1")
    assert build_rank_chart(ranking).panels[0].band == expected_band
    assert expected_text in ranking.table.notes[0]


def test_one_dataset_has_ranks_and_chance_rows_but_no_test():
    (ranking,) = build_model_rankings(build_entries(make_grid_cells([[1, 2]])), "fc1")
    assert build_rank_chart(ranking) is None and "No test" in ranking.table.notes[0]
    labels = [row[0] for row in ranking.table.rows]
    assert labels == ["m1 †", "m0 †", "chance: random scores at top_k †", "chance: always on"]


def test_method_without_a_value_on_a_dataset_is_unranked():
    failed, sparse = make_cell("d0", "m0", seed=1, status="failed", error="boom"), make_cell("d1", "sparse", value=9)
    (ranking,) = build_model_rankings(build_entries([*make_grid_cells([[3, 2, 1]] * 3), failed, sparse]), "fc1")
    assert ranking.comparison.block_count == 3 and ranking.methods == ["m1 †", "m2 †"]
    assert [row[:2] for row in ranking.table.rows[2:4]] == [["m0 †", "failed"], ["sparse †", "not run"]]
    assert ranking.table.notes[1] == "Not ranked, since each lacks a value on a dataset: m0; sparse."


def test_dataset_with_one_method_is_omitted_and_named():
    (ranking,) = build_model_rankings(build_entries([*make_grid_cells([[2, 1]] * 3), make_cell("rare", "m0")]), "fc1")
    assert ranking.comparison.block_count == 3 and "Not ranked on rare" in ranking.table.notes[1]


def test_different_settings_data_or_protocols_are_not_pooled():
    cells = [
        make_cell(),
        make_cell(seed=1),
        make_variant_cell("model", {"max_epochs": 5}),
        make_cell(data=make_cell().data | {"entities": ["e", "f"], "fingerprint": "1" * 20}),
        make_cell(protocol="paper"),
    ]
    assert sorted((e.protocol, e.dataset, e.model, len(e.cells)) for e in build_entries(cells)) == [
        ("default", "d (n_entities=1)", "m", 2),
        ("default", "d (n_entities=1)", "m (max_epochs=5)", 1),
        ("default", "d (n_entities=2)", "m", 1),
        ("paper", "d", "m", 1),
    ]


def test_options_with_equal_display_names_are_not_pooled():
    entries = build_entries([make_cell(model="uae"), make_cell(model="UAE")], get_display_name)
    assert [entry.model for entry in entries] == ["UAE #1", "UAE #2"]


@pytest.mark.parametrize("group", ["dataset", "model", "scoring", "threshold"])
def test_every_shipped_option_has_a_display_name(group):
    assert set(list_options(group)) - set(DISPLAY_NAMES[group]) <= {"auto"}


@pytest.mark.parametrize(
    ("values", "expected"), [((0.5, 0.5), "0.500"), ((0.5, 0.5001), "0.500"), ((0.4, 0.6), "0.500 ± 0.141")]
)
def test_deviation_that_rounds_to_zero_is_omitted(values, expected):
    (entry,) = build_entries([make_cell(seed=seed, value=value) for seed, value in enumerate(values)])
    assert str(entry.get_estimate("fc1")) == expected


def test_entity_tests_equal_scipy_wilcoxon():
    data, values = make_cell().data | {"entities": list("abcdefgh")}, np.random.default_rng(0).random((2, 8))
    values[0] += 0.5
    cells = [make_cell(model=f"m{index}", data=data, per_entity={"fc1": list(row)}) for index, row in enumerate(values)]
    best, other = (row[1] for row in build_entity_tests(build_entries(cells), "fc1").rows)
    assert best == "best" and other.mean == pytest.approx(stats.wilcoxon(*values).pvalue)


def test_selection_by_validation_loss_ignores_the_test_metric():
    results = ("a", 1, 0.1, 0.2), ("a", 2, 0.5, 0.9), ("b", 1, 0.7, 0.8), ("b", 2, 0.3, 0.4)
    cells = [
        make_variant_cell("model", {"lr": lr}, dataset=dataset, metrics={"validation_loss": loss, "fc1": fc1})
        for dataset, lr, loss, fc1 in results
    ]
    entries = build_entries(select_by_validation_loss(cells))
    assert [(entry.model, entry.get_mean("fc1")) for entry in entries] == [("m", 0.2), ("m", 0.4)]


def test_settings_without_a_validation_loss_are_named():
    cells = select_by_validation_loss(make_variant_cell("model", {"variance": value}) for value in (0.5, 0.9))
    (ranking,) = build_model_rankings(build_entries(cells), "fc1")
    assert "no validation loss were all kept: m (variance=0.5); m (variance=0.9)." in ranking.table.notes[-1]


def test_settings_of_one_model_are_one_method_and_have_their_own_ranking():
    cells = [make_variant_cell("model", {"lr": lr}, value=lr) for lr in (0.1, 0.2, 0.9)]
    models, settings = build_model_rankings(build_entries([*cells, make_cell(model="other")]), "fc1")
    means = [(row[0], row[1].mean) for row in models.table.rows[:2]]
    assert means == [("other †", 0.5), ("m (mean of its settings) †", pytest.approx(0.4))]
    assert settings.methods == ["m (lr=0.1) †", "m (lr=0.2) †", "m (lr=0.9) †"]


def test_variants_of_one_dataset_are_one_block():
    cells = [
        make_variant_cell("dataset", {"window": window}, dataset=dataset, model=model, scoring=scoring)
        for dataset, window, model, scoring in product("abc", (50, 100), "mn", "st")
    ]
    rankings = [build_scoring_ranking(build_entries(cells), "fc1"), *build_model_rankings(build_entries(cells), "fc1")]
    assert [ranking.comparison.block_count for ranking in rankings] == [3] * 4


def test_own_score_models_share_the_ranking_and_the_entity_tests():
    data, offsets = make_cell().data | {"entities": list("abcdefgh")}, np.arange(8) / 100
    detectors = [("m", "s", "errors", 0.5), ("m", "t", "errors", 0.6), ("mahalanobis", "own", "score", 0.4)]
    cells = [
        make_cell("d", model, scoring, value=value, output=output, data=data, per_entity={"fc1": list(value + offsets)})
        for model, scoring, output, value in detectors
    ]
    entries = build_entries(cells)
    labels = [row[0] for row in build_model_rankings(entries, "fc1")[0].table.rows[:3]]
    assert labels == ["m, t †", "m, s †", "mahalanobis, own score †"]
    assert [row[0] for row in build_entity_tests(entries, "fc1").rows if row[1] == "best"] == ["m, t †"]


@pytest.mark.parametrize(("block_count", "method_count"), [(4, 2), (3, 3), (8, 2)])
def test_friedman_holds_its_level_over_all_orders_with_few_blocks(block_count, method_count):
    orders = product(permutations(range(method_count)), repeat=block_count)
    assert np.mean([compare_ranks(np.array(values)).p_value < 0.05 for values in orders]) <= 0.05


def test_false_positive_rates_are_bounded_for_correlated_methods():
    """With 150 trials, a true rate of 5% exceeds 10% with a probability of 0.4%. The script itself runs 2,000."""
    rates = measure_error_rates((7, 3, 2), 150)
    assert 0 < max(rates.values()) <= 0.1
