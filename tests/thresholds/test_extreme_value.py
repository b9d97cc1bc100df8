from copy import deepcopy

import numpy as np
import pytest
from scipy import stats

from benchmark import Detector
from benchmark.thresholds.extreme_value import Pot, Spot
from tests.thresholds.test_thresholds import make_inputs


def flag_plain_spot(validation, scores, rate):
    """Algorithm 2 of Siffer et al. 2017."""
    level = np.quantile(validation, 0.98, method="lower")
    excesses, count, flags = list(validation[validation > level] - level), len(validation), []

    def compute_threshold():
        shape, _, scale = stats.genpareto.fit(excesses, floc=0)
        return level + scale / shape * ((rate * count / len(excesses)) ** -shape - 1)

    threshold = compute_threshold()
    for score in scores:
        flags.append(score > threshold)
        count += not flags[-1]
        if level < score <= threshold:
            excesses.append(score - level)
            threshold = compute_threshold()
    return flags, threshold


@pytest.mark.parametrize("distribution", [stats.norm(), stats.expon(scale=1e6), stats.pareto(4, scale=1e-6)])
def test_pot_estimates_a_quantile_in_any_unit(distribution):
    validation = distribution.rvs(50_000, random_state=0)
    assert 0.5e-4 < distribution.sf(Pot(1e-4).compute(make_inputs(validation=validation)).value) < 2e-4


def test_pot_handles_constant_scores_few_peaks_and_high_rates():
    assert Pot().compute(make_inputs(validation=np.ones(500))).value == 1
    assert Pot().compute(make_inputs(validation=[0.0] * 99 + [2.0])).value == pytest.approx(2 * np.log(10))
    assert Pot(0.25).compute(make_inputs(validation=np.arange(100.0))).value == 74


def test_spot_matches_the_papers_algorithm():
    validation, scores = np.split(np.random.default_rng(0).lognormal(size=3600), [3000])
    scores[[100, 400]] = 500
    spot = Spot(0.002, refit_interval=1)
    result = spot.compute(make_inputs(validation=validation))
    initial_value, flags = result.value, spot.flag_rows(scores, result, result.state)
    expected_flags, expected_value = flag_plain_spot(validation, scores, 0.002)
    assert flags.tolist() == expected_flags and flags[[100, 400]].all()
    assert initial_value != result.state["value"][0] == pytest.approx(expected_value, rel=1e-3)


def test_spot_is_independent_of_chunks_and_bounds_its_state():
    validation, scores = np.split(np.random.default_rng(1).exponential(size=8000), [2000])
    spot = Spot(0.005, max_peaks=50)
    result = spot.compute(make_inputs(validation=validation))
    whole_state, chunked_state = deepcopy(result.state), deepcopy(result.state)
    chunked = [spot.flag_rows(chunk, result, chunked_state) for chunk in np.array_split(scores, 37)]
    np.testing.assert_array_equal(np.concatenate(chunked), spot.flag_rows(scores, result, whole_state))
    np.testing.assert_equal(chunked_state, whole_state)
    assert len(whole_state["excesses"]) == 50 < whole_state["peak_count"]


def test_saved_spot_detector_streams_the_flags_of_one_chunk(tmp_path):
    train, test = np.split(np.random.default_rng(0).normal(size=(4000, 3)), [2000])
    detector = Detector.fit(train, "raw_signal", threshold=Spot(0.01, refit_interval=5))
    readings = detector.score(test)
    detector.save(tmp_path / "detector")
    monitor = Detector.load(tmp_path / "detector").monitor()
    np.testing.assert_array_equal(
        np.concatenate([monitor(chunk).alarm for chunk in np.split(test, 20)]), readings.alarm
    )
    assert (readings.alarm != (readings.score > detector.threshold)).any()
