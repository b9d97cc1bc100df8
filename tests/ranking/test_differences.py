import numpy as np
import pytest
from scipy import stats

from benchmark.ranking.differences import build_difference_tables, compute_differences
from benchmark.ranking.entries import build_entries
from benchmark.ranking.intervals import Samples, compute_bootstrap_variance
from scripts.interval_coverage import DESIGNS, measure_coverage
from tests.results.cells import make_entity_cell


def compute_rows(values, metric="fc1", reference=None):
    """Return the differences on one dataset by label. `values` has each model's values by entity."""
    cells = [make_entity_cell(model, row, metric=metric, threshold="auto") for model, row in values.items()]
    differences = compute_differences(build_entries(cells), metric, reference)
    return {row.label: row for row in differences.by_dataset["msl"]}


@pytest.mark.parametrize("name", ["27 entities, 5 seeds", "6 entities, 3 seeds", "27 entities, 5 seeds that dominate"])
def test_intervals_cover_the_true_difference_in_93_to_97_percent_of_2000_trials(name):
    coverage, power = measure_coverage(DESIGNS[name], 2000)
    assert 0.93 <= coverage <= 0.97 and 0.7 <= power <= 0.9


@pytest.mark.parametrize("count", [3, 27, 600])
def test_bootstrap_variance_matches_scipy(count):
    values = np.random.default_rng(count).exponential(size=count)
    expected = stats.bootstrap([values], np.mean, n_resamples=5000, method="percentile", rng=0).standard_error
    assert np.sqrt(compute_bootstrap_variance(values) * (count - 1) / count) == pytest.approx(expected, rel=0.05)


def test_interval_reduces_to_the_paired_t_interval_for_one_seed_and_to_welch_for_one_entity():
    rng = np.random.default_rng(0)
    by_entity, by_seed = rng.random((2, 1, 20)), [rng.random((5, 1)), 3 * rng.random((8, 1))]
    for values, test in (
        (by_entity, stats.ttest_rel(by_entity[1, 0], by_entity[0, 0])),
        (by_seed, stats.ttest_ind(by_seed[1][:, 0], by_seed[0][:, 0], equal_var=False)),
    ):
        intervals, (low, high) = Samples.from_values(list(values)).estimate_differences(0), test.confidence_interval()
        assert intervals.mean[1] == pytest.approx((low + high) / 2)
        assert intervals.half_width[1] == pytest.approx((high - low) / 2, rel=0.03)


@pytest.mark.parametrize(("metric", "expected"), [("fc1", (2, 1, 1)), ("false_alarm_rate", (1, 1, 2))])
def test_wins_ties_and_losses_follow_the_metric_direction_and_skip_undefined_entities(metric, expected):
    rows = compute_rows({"a": [0.5, 0.5, 0.5, 0.5, None], "b": [0.9, 0.7, 0.5, 0.3, None]}, metric, "a")
    assert rows["b"].outcomes == expected and rows["b"].difference.mean == pytest.approx(0.1)
    assert rows["a"].difference is None


def test_reference_selected_from_the_results_is_corrected_for_all_pairs():
    noise = np.random.default_rng(0).normal(0, 0.05, (4, 12))
    values = {model: list(mean + row) for model, mean, row in zip("abcd", (0.6, 0.5, 0.59, 0.59), noise)}
    values["a"] = [value + 0.05 for value in values["a"]]
    selected, named = compute_rows(values), compute_rows(values, reference="a")
    assert selected["a"].difference is None and selected["b"].p_value == pytest.approx(2 * named["b"].p_value)


def test_deterministic_models_on_one_entity_have_no_interval():
    entries = build_entries([make_entity_cell("a", [0.5]), make_entity_cell("b", [0.4])])
    (table,) = build_difference_tables(compute_differences(entries, "fc1"))
    assert list(map(str, table.rows[1])) == ["b †", "0.400", "-0.100", "0/0/1", "", ""]
    assert any("one entity" in note for note in table.notes)
