import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import Ridge

import benchmark
from benchmark.core.entity import TrainingData
from benchmark.core.exceptions import InputError
from benchmark.datasets.synthetic import Synthetic
from benchmark.models.contract import recording
from benchmark.models.covariance import CrossChannel
from benchmark.models.ensemble import Ensemble
from benchmark.models.imported import ImportedScores
from benchmark.models.linear_forecaster import LinearForecaster
from benchmark.models.nearest_neighbour import NearestNeighbour
from tests.helpers import make_sequence

TRAIN, TEST = recording(300, 3), recording(80, 3, seed=1)
DATA = TrainingData(make_sequence(TRAIN), (0, 1, 2))


def test_the_forecaster_is_ridge_regression():
    (model := LinearForecaster(20, horizons=[0.25])).fit(DATA, 0)
    train, test = (sliding_window_view(side[:, 1].astype(float) - TRAIN[:, 1].mean(), 20) for side in (TRAIN, TEST))
    ridge = Ridge(model.ridge * len(train), fit_intercept=False).fit(train[:, :15], train[:, -1])
    np.testing.assert_allclose(model.errors(TEST)[19:, 1], abs(ridge.predict(test[:, :15]) - test[:, -1]), atol=1e-5)


def test_the_cross_channel_residual_is_ridge_regression():
    (model := CrossChannel()).fit(DATA, 0)
    ridge = Ridge(model.ridge * len(TRAIN)).fit(TRAIN[:, 1:], TRAIN[:, 0])
    np.testing.assert_allclose(model.errors(TEST)[:, 0], abs(ridge.predict(TEST[:, 1:]) - TEST[:, 0]), atol=1e-5)


def test_a_training_window_never_matches_one_that_it_overlaps():
    (model := NearestNeighbour(10)).fit(DATA, 0)
    windows = sliding_window_view(TRAIN[:, 2].astype(float), 10)
    squares = np.square(windows[:, None] - windows).mean(2)
    squares[np.abs(np.subtract.outer(range(291), range(291))) < 10] = np.inf
    np.testing.assert_allclose(model.training_errors(DATA).values[9:, 2], np.sqrt(squares.min(1) + 1e-6), atol=1e-5)


def test_the_ensemble_finds_and_names_the_cross_channel_fault():
    metrics = benchmark.run(Synthetic(faults="cross_channel"), Ensemble(window=32), threshold="auto").metrics
    assert metrics["event_recall"] == metrics["rc_top3"] == 1 and metrics["false_alarm_rate"] < 0.05


def test_imported_scores_are_checked_and_followed_by_the_cache(tmp_path):
    entity, model = benchmark.Entity.of(TRAIN, TEST, np.arange(80) > 70), ImportedScores(str(tmp_path))
    np.savetxt(tmp_path / "data.csv", np.arange(80))
    before = model.outside_inputs()
    assert benchmark.run(entity, model).metrics["fc1"] == 1
    with pytest.raises(InputError, match="which were not imported"):
        benchmark.run(entity, model, threshold="val_max")
    np.savetxt(tmp_path / "data.csv", np.arange(79))
    with pytest.raises(InputError, match="needs 80 rows"):
        benchmark.run(entity, model)
    assert model.outside_inputs() != before
