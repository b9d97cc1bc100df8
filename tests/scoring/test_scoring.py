import numpy as np
import pytest
from scipy import signal, stats

from benchmark.core.sequences import Sequences
from benchmark.pipeline.components import build_component
from benchmark.scoring.adaptive import AdaptiveZ
from benchmark.scoring.cumulative import CumulativeGaussian
from benchmark.scoring.functions import DynamicGaussian, StaticGaussian
from benchmark.scoring.kernel import Kernel
from benchmark.scoring.scores import ChannelScores, RowSelection, Scores
from tests.helpers import load_reference, load_settings, make_sequence


def start_stream(scoring, train):
    state = scoring.start_sequence(scoring.fit(train))
    return lambda chunk: scoring.transform(chunk, state)


def compute_scores(scoring, train, test, skipped=0):
    rows = RowSelection(3 * train.rows // 4, False, skipped, skipped, skipped)
    return Scores(ChannelScores(scoring.unsmoothed, train, test, rows), scoring.kernel)


def compute_plain_gauss_d(train, test, window):
    series = np.concatenate([train, test]).astype(float)
    windows = [series[max(0, t + 1 - window) : t + 1] for t in range(len(train), len(series))]
    return np.array([-stats.norm.logsf((w[-1] - w.mean(0)) / np.maximum(w.std(0, ddof=1), 1e-6)) for w in windows])


@pytest.mark.parametrize("name", ["error", "gauss_s", "gauss_d", "gauss_d_k"])
@pytest.mark.parametrize("case", load_reference("scoring_metrics"), ids=lambda case: case["name"])
def test_scores_match_the_authors(case, name):
    settings = load_settings("scoring", name, protocol="paper")
    scoring = build_component(settings | {key: case[key] for key in ("window", "sigma") if key in settings})
    actual = compute_scores(scoring, make_sequence(case["train_errors"]), make_sequence(case["test_errors"])).test
    np.testing.assert_allclose(actual, case["expected"][name]["score"], rtol=0, atol=1e-8)


@pytest.mark.parametrize("seed", range(15))
def test_gauss_d_matches_a_plain_window_in_any_chunks(seed):
    rng = np.random.default_rng(seed)
    train, test = (rng.gamma(2, size=(rng.integers(1, 120), 3)).astype(np.float32) for _ in range(2))
    scoring = DynamicGaussian(window=int(rng.integers(2, 90)))
    whole = start_stream(scoring, train)(test)
    np.testing.assert_allclose(whole, compute_plain_gauss_d(train, test, scoring.window), rtol=1e-9)
    stream = start_stream(scoring, train)
    chunks = np.split(test, np.sort(rng.integers(0, len(test), 6)))
    np.testing.assert_array_equal(np.concatenate([stream(chunk) for chunk in chunks]), whole)


def test_ties_stay_tied_whatever_came_before():
    wild = np.random.default_rng(0).lognormal(0, 8, (777, 1))
    test = np.concatenate([wild, np.full((5000, 1), 0.1), np.tile([[0.1], [0.7], [0.3]], (400, 1))]).astype(np.float32)
    scoring = DynamicGaussian(window=60, floor=0, sigma=3)
    scores = compute_scores(scoring, make_sequence(test[:50]), make_sequence(test))
    assert set(scores.channels.test.values[837:5777, 0]) == {np.log(2)}
    assert len(set(scores.channels.test.values[5900:, 0])) == 3
    assert len(set(scores.test[860:5750])) == 1


@pytest.mark.parametrize("sigma", [1, 3, 20])
def test_kernels_match_scipy_and_look_ahead_as_declared(sigma):
    values = np.random.default_rng(sigma).random((50, 2))
    centred, causal = Kernel.from_sigma(sigma, causal=False), Kernel.from_sigma(sigma, causal=True)
    taps, back = signal.windows.gaussian(8 * sigma, sigma), np.exp(-(np.arange(4 * sigma + 1) ** 2) / (2 * sigma**2))
    np.testing.assert_allclose(
        centred.smooth_sequence(values[:, 0]), signal.convolve(values[:, 0], taps / taps.sum(), "same")
    )
    np.testing.assert_allclose(causal.smooth_sequence(values[:, 0]), signal.lfilter(back / back.sum(), 1, values[:, 0]))
    buffer = causal.create_buffer()
    np.testing.assert_array_equal(
        np.concatenate([causal.smooth_chunk(row, buffer) for row in values[:, :1]]),
        causal.smooth_sequence(values[:, 0]),
    )
    for kernel in centred, causal:
        assert np.flatnonzero(kernel.smooth_sequence(np.eye(400)[200]))[0] == 200 - kernel.lookahead
        for start, stop in (0, 1), (10, 30), (45, 50):
            expected = [kernel.smooth_sequence(column)[start:stop].sum() for column in values.T]
            np.testing.assert_allclose(kernel.sum_smoothed(values, start, stop), expected)


def test_sequences_do_not_affect_each_other():
    train, first, second = np.random.default_rng(0).random((3, 100, 2))
    scoring = DynamicGaussian(window=30, sigma=2)
    together = compute_scores(scoring, make_sequence(train), Sequences.from_arrays([100 * first, second]), skipped=5)
    alone = compute_scores(scoring, make_sequence(train), make_sequence(second), skipped=5)
    np.testing.assert_array_equal(together.test[100:], alone.test)
    np.testing.assert_array_equal(together.sum_column_scores(103, 120), alone.sum_column_scores(3, 20))


def test_warm_up_rows_enter_no_statistic_and_never_alarm():
    train, test = np.random.default_rng(0).random((2, 100, 2))
    expected = compute_scores(StaticGaussian(), make_sequence(train[9:]), make_sequence(test[9:])).test
    train[:9] = test[:9] = 1e6
    actual = compute_scores(StaticGaussian(), make_sequence(train), make_sequence(test), skipped=9).test
    np.testing.assert_array_equal(actual, [-np.inf] * 9 + list(expected))


def test_validation_scores_continue_the_training_window():
    train = np.random.default_rng(0).random((100, 2))
    actual = compute_scores(DynamicGaussian(window=20), make_sequence(train), make_sequence(train)).validation.values
    np.testing.assert_allclose(actual, compute_plain_gauss_d(train[:75], train[75:], 20).sum(1))


def test_scores_stay_finite_far_out():
    assert np.isfinite(
        compute_scores(StaticGaussian(floor=0), make_sequence(np.zeros((9, 1))), make_sequence([[1e30], [-1e30]])).test
    ).all()


def test_gauss_c_is_gauss_d_without_forgetting():
    train, test = np.random.default_rng(0).gamma(2, size=(2, 60, 3))
    stream = start_stream(CumulativeGaussian(), train)
    past = [np.concatenate([train, test[: row + 1]]) for row in range(60)]
    expected = [-stats.norm.logsf((rows[-1] - rows.mean(0)) / rows.std(0)) for rows in past]
    np.testing.assert_allclose(np.concatenate([stream(test[:7]), stream(test[7:])]), expected)


@pytest.mark.parametrize(
    "scoring", [StaticGaussian(), DynamicGaussian(window=20, sigma=2), CumulativeGaussian(), AdaptiveZ()]
)
def test_held_out_sequences_are_scored_exactly_as_test_sequences(scoring):
    fit_rows, *held_out = np.random.default_rng(0).random((3, 40, 2))
    errors = Sequences.from_arrays([fit_rows, *held_out]), Sequences.from_arrays(held_out)
    scores = Scores(ChannelScores(scoring.unsmoothed, *errors, RowSelection(40, True)), scoring.kernel)
    np.testing.assert_array_equal(scores.validation.values, scores.test)


def compute_plain_adaptive_z(train, test, scoring):
    def update_average(average, value, count, window):
        return average + (value - average) / min(count, window)

    mean, recent, long_run, z_rows = train[0], 0, 0, []
    for index, row in enumerate([*train, *test]):
        if index == len(train):
            cap = scoring.max_inflation * np.maximum(np.sqrt(long_run), scoring.floor)
        if index >= len(train):
            deviation = np.minimum(np.sqrt(long_run), np.maximum(cap, np.sqrt(recent)))
            z_rows.append(np.abs(row - mean) / np.maximum(deviation, scoring.floor))
        recent = update_average(recent, (row - mean) ** 2, index + 1, scoring.mean_window)
        long_run = update_average(long_run, (row - mean) ** 2, index + 1, scoring.variance_window)
        mean = update_average(mean, row, index + 1 - len(train) * (index >= len(train)), scoring.mean_window)
    return np.sort(z_rows)[:, -scoring.top_columns :].mean(1)


@pytest.mark.parametrize("seed", range(10))
def test_adaptive_z_matches_a_plain_version_in_any_chunks(seed):
    rng = np.random.default_rng(seed)
    column_count = rng.integers(2, 12)
    train, test = rng.gamma(2, size=(rng.integers(1, 90), column_count)), rng.lognormal(0, 2, (150, column_count))
    train[:, 0] = test[:100, 0] = 0.3
    scoring = AdaptiveZ(mean_window=int(rng.integers(1, 12)), variance_window=int(rng.integers(20, 200)), top_columns=4)
    whole, stream = start_stream(scoring, train)(test), start_stream(scoring, train)
    np.testing.assert_allclose(scoring.combine(whole), compute_plain_adaptive_z(train, test, scoring))
    chunks = np.split(test, np.sort(rng.integers(0, len(test), 6)))
    np.testing.assert_array_equal(np.concatenate([stream(chunk) for chunk in chunks]), whole)
