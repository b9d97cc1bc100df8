"""Faults that users report of other benchmarks."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from benchmark.core.entity import Entity
from benchmark.core.exceptions import DivergedError
from benchmark.datasets.synthetic import Synthetic
from benchmark.models.baselines import RawSignal
from benchmark.models.fc_ae import FcAe
from benchmark.models.pca import Pca
from benchmark.models.uae import Uae
from benchmark.pipeline.components import build_component
from benchmark.pipeline.evaluation import DatasetEvaluator
from benchmark.pipeline.fitting import Fitter
from benchmark.pipeline.spec import RunSpec
from benchmark.preprocessing.preprocessor import Preprocessor
from benchmark.scoring.functions import DynamicGaussian, StaticGaussian
from benchmark.storage.cache import Cache
from benchmark.thresholds.label_free import Auto, ValidationMax, ValidationQuantile
from benchmark.thresholds.labelled import TopK
from tests.helpers import load_settings, make_sequence

UAE = partial(Uae, window=20, max_epochs=8, batch_size=64, lr=0.01)


def simulate_entity(**settings):
    return Synthetic(**{"channels": 3, "train_rows": 800, "test_rows": 600} | settings).read_entities(Path())[0]


def create_evaluator(raw, create_model=UAE, score_warmup=False, context_rows=0):
    spec = RunSpec(
        create_model(), StaticGaussian(), TopK(), Preprocessor(context_rows=context_rows), 0, score_warmup, 10
    )
    entities = list(map(spec.preprocessor, raw if isinstance(raw, list) else [raw]))
    return DatasetEvaluator(spec, entities, spec.create_fitter().fit_seed(entities, 0))


def test_nothing_is_learned_from_test_values_or_labels():
    raw = simulate_entity()
    changed = replace(raw, test=make_sequence(9 * raw.test.values[::-1] + 4), labels=~raw.labels)
    original, other = create_evaluator(raw, context_rows=32), create_evaluator(changed, context_rows=32)
    assert original.fits[0].losses == other.fits[0].losses
    np.testing.assert_array_equal(original.fits[0].train.values, other.fits[0].train.values)
    for scoring in StaticGaussian(), DynamicGaussian(window=100, sigma=2):
        for threshold in ValidationMax(), ValidationQuantile(0.05), Auto():
            assert (
                original.evaluate_pair(scoring, threshold).per_entity["threshold"]
                == other.evaluate_pair(scoring, threshold).per_entity["threshold"]
            )


def test_an_offset_over_the_whole_test_period_is_flagged():
    raw = simulate_entity(events=0)
    shifted = create_evaluator(replace(raw, test=make_sequence(raw.test.values + 8)), RawSignal)
    assert shifted.evaluate_pair(StaticGaussian(), Auto()).metrics["false_alarm_rate"] == 1


@pytest.mark.parametrize("rows", [41, 513, 600])
def test_a_spike_shows_first_at_its_own_row(rows):
    raw = simulate_entity(events=0, test_rows=rows)
    spiked = raw.test.values.copy()
    spiked[rows - 3, 1] += 9
    scoring = DynamicGaussian(window=100, sigma=2, causal=True)
    before, after = (
        create_evaluator(entity).builder.score(scoring)[0].inputs.scores
        for entity in (raw, replace(raw, test=make_sequence(spiked)))
    )
    assert len(after) == rows and np.flatnonzero(before != after)[0] == rows - 3


@pytest.mark.parametrize("model", [Pca, UAE, partial(FcAe, window=20, max_epochs=8, lr=0.003)])
def test_no_burst_of_alarms_where_sequences_start_or_warm_up_ends(model):
    evaluator = create_evaluator(
        simulate_entity(events=0, sequences=40, train_rows=150, test_rows=150), model, context_rows=32
    )
    for name in "error", "gauss_s", "gauss_d", "gauss_d_k", "gauss_d_k_causal":
        inputs = evaluator.builder.score(build_component(load_settings("scoring", name, "synthetic")))[0].inputs
        alarms = (inputs.scores > ValidationQuantile(0.02).compute(inputs).value).reshape(40, 150 - 32)
        assert 0 < alarms[:, 10:].mean() < 0.06
        assert alarms[:, 0].mean() <= 0.1 and alarms[:, :10].mean() < 0.06


def test_the_papers_zero_rows_do_cause_such_a_burst():
    raw = simulate_entity(events=0, sequences=10, test_rows=150)
    inputs = create_evaluator(raw, score_warmup=True).builder.score(DynamicGaussian(window=20))[0].inputs
    assert (inputs.scores > ValidationQuantile(0.02).compute(inputs).value).reshape(10, 150)[:, 19].mean() > 0.8


def test_empty_gappy_and_constant_sensors_give_finite_scores_and_a_list():
    raw = simulate_entity(channels=4)
    raw.train.values[:, 0], raw.train.values[:, 1], raw.train.values[5:9, 2], raw.test.values[0, 2] = (
        np.nan,
        7,
        np.nan,
        np.inf,
    )
    evaluator = create_evaluator(raw)
    assert np.isfinite(evaluator.builder.score(DynamicGaussian())[0].inputs.scores).all()
    assert evaluator.entities[0].notes == (
        "sensor 1: empty in training, so ignored",
        "sensor 2: constant in training, shifted to 0",
        "sensor 3: 5 missing values filled forward",
    )


@pytest.mark.parametrize(
    ("preprocessor", "expected"),
    [
        (Preprocessor(hold_out_validation=False), [[0.25, 0], [0, 5], [0, 0], [5, 0]]),
        (Preprocessor("min_max", "divide", "interpolate", False), [[0, 1], [0, -258], [2.5, 1], [5, 1]]),
    ],
)
def test_the_two_protocols_preprocessors(preprocessor, expected):
    train, test = [[0, -1], [1, -1], [4.0, -1]], [[np.nan, -1], [0, 258], [np.nan, -1], [99, -1]]
    assert (
        preprocessor(Entity("e", ("a", "b"), make_sequence(train), make_sequence(test))).test.values.tolist()
        == expected
    )


def test_the_cache_follows_values_settings_and_seed_but_not_labels():
    raw = simulate_entity()

    def get_key(entity=raw, preprocessor=Preprocessor(), settings=1, seed=0, model=UAE):  # noqa: B008
        return Fitter(model, settings).list_tasks([preprocessor(entity)], [seed])[seed][0].key

    assert get_key() == get_key(replace(raw, labels=~raw.labels, name="other")) and get_key(model=Pca) == get_key(
        model=Pca, seed=1
    )
    others = (
        get_key(simulate_entity(seed=1)),
        get_key(preprocessor=Preprocessor("z_score")),
        get_key(settings=2),
        get_key(seed=1),
        get_key(model=Pca),
    )
    assert len({get_key(), *others}) == 6


def test_a_damaged_cache_entry_is_fitted_again(tmp_path):
    entities, fitter = [Preprocessor()(simulate_entity())], Fitter(UAE, cache=Cache(tmp_path))
    (first,), (cached,) = fitter(entities, [0])[0], fitter(entities, [0])[0]
    path = fitter.cache.get_path(fitter.list_tasks(entities, [0])[0][0].key)
    path.write_bytes(path.read_bytes()[:-4] + b"\1\2\3\4")
    (again,) = fitter(entities, [0])[0]
    assert first.fit_s == cached.fit_s != again.fit_s and np.array_equal(first.train.values, again.train.values)


def test_one_diverging_seed_does_not_fail_its_model_batch():
    class Diverging(Uae):
        def build(self, channels):
            network = super().build(channels)
            network.layers.bias0.data *= np.nan if self.seed == 1 else 1
            return network

    fits = Fitter(partial(Diverging, window=20, max_epochs=1))([Preprocessor()(simulate_entity())], [0, 1, 2])
    assert [type(outcome) for outcome in fits.values()] == [list, DivergedError, list]


def test_entities_without_anomalies_are_left_out_of_the_mean_by_name():
    entities = [simulate_entity(), replace(simulate_entity(events=0), name="quiet")]
    result = create_evaluator(entities, Pca).evaluate_pair(StaticGaussian(), TopK())
    assert (
        result.per_entity["fc1"] == [result.metrics["fc1"], None]
        and result.missing["fc1"] == "no anomalous row in quiet"
    )
