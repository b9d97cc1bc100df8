"""Nothing is fitted to the rows on which a label-free threshold is calibrated."""

from dataclasses import replace

import numpy as np
import pytest

import benchmark
from benchmark import Detector, Entity
from benchmark.models.contract import recording
from benchmark.models.covariance import Mahalanobis
from benchmark.models.nasa_lstm import NasaLstm
from benchmark.models.pca import Pca
from benchmark.pipeline.components import build_component
from benchmark.preprocessing.preprocessor import Preprocessor
from benchmark.scoring.cumulative import CumulativeGaussian
from benchmark.scoring.functions import DynamicGaussian, Error, StaticGaussian
from benchmark.thresholds.label_free import ValidationQuantile
from tests.helpers import build_tiny_settings, list_options, make_sequence


def build_tiny_model(name, **overrides):
    return build_component(build_tiny_settings(name, **overrides))


def make_noise_entity(channel_count, train_rows, test_rows):
    rng = np.random.default_rng(0)
    return Entity.of(*(rng.normal(size=(rows, channel_count)) for rows in (train_rows, test_rows)), np.zeros(test_rows))


def corrupt_validation_rows(values):
    return np.concatenate([values[: 3 * len(values) // 4], 5 - 9 * values[3 * len(values) // 4 :]])


def test_mahalanobis_holds_its_false_alarm_rate_on_many_channels():
    result = benchmark.run(make_noise_entity(100, 1000, 5000), Mahalanobis(), threshold=ValidationQuantile(0.01))
    assert 0 < result.metrics["false_alarm_rate"] <= 0.03


@pytest.mark.parametrize("name", sorted(set(list_options("model")) - {"ocsvm"}))  # it decides, so no threshold applies
def test_a_validation_quantile_of_one_percent_flags_at_most_three(name):
    model = build_tiny_model(name, max_epochs=1, stride=8)
    result = benchmark.run(make_noise_entity(8, 6000, 3000), model, threshold=ValidationQuantile(0.01))
    assert result.metrics["false_alarm_rate"] <= 0.03


def test_tsadis_holds_its_false_alarm_rate_on_a_test_sequence_shorter_than_the_validation_rows():
    result = benchmark.run(
        make_noise_entity(8, 8000, 600), build_tiny_model("tsadis"), threshold=ValidationQuantile(0.01)
    )
    assert result.metrics["false_alarm_rate"] <= 0.03


@pytest.mark.parametrize("name", list_options("model"))
def test_validation_rows_change_no_fitted_weight(name):
    entity, states = Entity.of(recording(240, 4), recording(50, 4)), []
    for train in entity.train, make_sequence(corrupt_validation_rows(entity.train.values)):
        model = build_tiny_model(name, max_epochs=2, restore_best=False)  # so that both stop at the same epoch
        model.fit(Preprocessor()(replace(entity, train=train)).training, 0)
        states.append(model.state())
    np.testing.assert_equal(*states)


@pytest.mark.parametrize("scoring", [Error(), StaticGaussian(), DynamicGaussian(window=50), CumulativeGaussian()])
def test_validation_rows_change_neither_the_scaler_nor_the_scoring_statistics(scoring):
    train = recording(240, 4)
    first, second = (
        Detector.fit(rows, Pca(0.5), scoring, ValidationQuantile()) for rows in (train, corrupt_validation_rows(train))
    )
    pipelines = [detector.pipelines["data"] for detector in (first, second)]
    np.testing.assert_equal(*((vars(pipeline.scaler), pipeline.alarm_stage.statistics) for pipeline in pipelines))
    assert first.threshold != second.threshold


def test_no_validation_window_of_nasa_lstm_overlaps_a_training_window():
    model, data = NasaLstm(window=16), Preprocessor()(Entity.of(recording(400, 2), recording(50, 2))).training
    training_starts, validation_starts = model.split_starts(data)
    assert training_starts.max() + model.span == 300 == validation_starts.min()
