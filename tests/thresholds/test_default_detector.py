"""Properties of the ensemble, its scoring function, `auto` and the limits together, on simulated sensors."""

import numpy as np
import pytest

from benchmark import Detector
from benchmark.core.entity import TrainingData
from benchmark.models.ensemble import Ensemble, LeaveOneOutCrossChannel
from tests.helpers import make_sequence

TRAIN_ROWS = 1200


def simulate_sensors(row_count, sensor_count):
    """Return unit Gaussian noise, with a sine of amplitude 3 on the odd-numbered sensors."""
    rng = np.random.default_rng(0)
    phases = np.arange(row_count)[:, None] / rng.uniform(8, 25, sensor_count)
    return 3 * np.sin(phases) * (np.arange(sensor_count) % 2) + rng.normal(size=phases.shape)


def fit_detector(values, **options):
    return Detector.fit(values[:TRAIN_ROWS], Ensemble(window=30), **options)


@pytest.mark.parametrize("sensor_count", [10, 100, 1000])
def test_scores_find_the_same_drop_among_any_number_of_sensors(sensor_count):
    values = simulate_sensors(TRAIN_ROWS + 520, sensor_count)
    values[-20:, 3] -= 15
    readings = fit_detector(values, watch_limits=False).score(values[TRAIN_ROWS:])
    assert not readings.alarm[:500].any() and readings.alarm[500] and readings.channel_scores[500].argmax() == 3


@pytest.mark.parametrize("sensor", [0, 1])
@pytest.mark.parametrize("fault", [-16, 16])  # twice what a new detector finds, as max_inflation is 2
def test_level_change_neither_floods_nor_hides_the_next_fault(sensor, fault):
    values = simulate_sensors(TRAIN_ROWS + 1510, 4)
    test = values[TRAIN_ROWS:]
    test[200:, 0] += 15
    test[1500:, sensor] += fault
    alarms = fit_detector(values).score(test).alarm
    assert alarms[200] and not alarms[:200].any() and not alarms[260:1500].any() and alarms[1500]


@pytest.mark.parametrize(
    "make_column",
    [
        pytest.param(lambda rows, rng: rows, id="counter"),
        pytest.param(lambda rows, rng: rng.gamma(1, size=len(rows)).cumsum(), id="totalizer"),
        pytest.param(lambda rows, rng: (rng.random(len(rows)) < 0.01).cumsum(), id="event_counter"),
        pytest.param(lambda rows, rng: rows % 144, id="daily_counter"),
        pytest.param(lambda rows, rng: rng.normal(size=len(rows)).cumsum(), id="random_walk"),
        pytest.param(lambda rows, rng: rows / 50 + rng.normal(size=len(rows)), id="trend"),
    ],
)
def test_nonstationary_column_raises_no_alarm(make_column):
    rows = np.arange(7 * TRAIN_ROWS)
    values = np.column_stack([simulate_sensors(len(rows), 2), make_column(rows, np.random.default_rng(1))])
    assert not fit_detector(values).score(values[TRAIN_ROWS:]).alarm.any()


def test_unprecedented_counter_reset_is_flagged():
    values = np.column_stack([simulate_sensors(1600, 2), np.arange(1600) % 1500])
    assert np.flatnonzero(fit_detector(values).score(values[TRAIN_ROWS:]).alarm)[0] == 300


def test_limits_report_a_slow_drift_that_the_scores_follow():
    values = simulate_sensors(TRAIN_ROWS + 4000, 4)
    values[TRAIN_ROWS:, 0] -= np.linspace(0, 10, 4000)
    detector = fit_detector(values)
    readings = detector.score(values[TRAIN_ROWS:])
    assert readings.score.max() < detector.threshold and 1 <= readings.alarm.sum() <= 3


def test_cross_channel_training_errors_match_refits_without_each_row():
    values = np.random.default_rng(0).random((30, 12)).astype(np.float32)
    model, data = LeaveOneOutCrossChannel(), TrainingData(make_sequence(values[:20]), (1, 5), make_sequence(values))
    model.fit(data, 0)
    expected = model.errors(values)
    for row in range(20):
        refit = LeaveOneOutCrossChannel(ridge=model.ridge * 20 / 19)
        refit.fit(TrainingData(make_sequence(np.delete(values[:20], row, 0)), (1, 5)), 0)
        expected[row] = refit.errors(values)[row]
    np.testing.assert_allclose(model.training_errors(data).values, expected[:, [1, 5]], atol=1e-4)
