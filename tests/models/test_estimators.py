import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn import ensemble
from sklearn.cluster import DBSCAN
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import benchmark
from benchmark.core.exceptions import InputError
from benchmark.models.estimator import Estimator
from benchmark.models.iforest import IsolationForest, flatten_tree
from benchmark.models.pca import Pca

VALUES = np.random.default_rng(0).normal(size=(700, 3)).astype(np.float32)
LABELS = (np.arange(300) >= 200) & (np.arange(300) < 220)
ENTITY = benchmark.Entity.of(VALUES[:400], VALUES[400:] + np.float32(6) * LABELS[:, None], LABELS)
TEST = ENTITY.test.values.astype(np.float32)


class BatchRank:
    """Has PyOD's interface. Like ECOD, it ranks each sample among the training samples and its own batch."""

    def fit(self, samples):
        self.decision_scores_ = samples.sum(1)

    def decision_function(self, samples):
        return rankdata(np.concatenate([samples.sum(1), self.decision_scores_]))[: len(samples)]


def test_flattened_trees_give_the_scores_of_scikit_learns_forest():
    reference = ensemble.IsolationForest(n_estimators=8, max_samples=64, max_features=0.8, random_state=0)
    model = IsolationForest(window=2)
    reference.fit(model.flatten_windows(VALUES))
    trees = [flatten_tree(tree.tree_, features, 6) for tree, features in zip(reference, reference.estimators_features_)]
    features, thresholds, path_lengths = map(np.stack, zip(*trees))
    normalizer = 2 * (np.log(63) + np.euler_gamma) - 2 * 63 / 64
    model.load_state({"features": features, "thresholds": thresholds, "path_lengths": path_lengths / normalizer})
    np.testing.assert_allclose(model.errors(TEST)[1:], -reference.score_samples(model.flatten_windows(TEST)))


def test_isolation_forest_agrees_with_scikit_learn_in_expectation():
    model = IsolationForest(window=1, n_estimators=150, max_samples=64)
    model.fit(ENTITY.training, 0)
    reference = ensemble.IsolationForest(n_estimators=150, max_samples=64, max_features=0.8, random_state=0)
    assert np.abs(model.errors(TEST) + reference.fit(VALUES[:300]).score_samples(TEST)).mean() < 0.02


def test_centered_forest_shifts_its_scores_and_declares_it():
    causal, centered = (IsolationForest(window=10, n_estimators=3, centered=value) for value in (False, True))
    for model in causal, centered:
        model.fit(ENTITY.training, 0)
    assert (centered.warmup, centered.lookahead, causal.lookahead) == (5, 4, 0)
    np.testing.assert_array_equal(centered.errors(TEST)[5:-4], causal.errors(TEST)[9:])


def test_corrupt_forest_is_rejected():
    model = IsolationForest(window=2, n_estimators=2)
    model.fit(ENTITY.training, 0)
    state = model.state()
    for change in {"features": -state["features"]}, {"thresholds": state["thresholds"][:, 1:]}:
        with pytest.raises(InputError, match="corrupt"):
            IsolationForest().load_state(state | change)
    with pytest.raises(InputError, match="more than the 1 channels"):
        model.errors(TEST[:, :1])


def test_batch_dependent_estimator_is_marked_and_scored_in_one_batch(monkeypatch):
    monkeypatch.setattr("benchmark.models.estimator.CHUNK_VALUES", 100)
    assert benchmark.run(ENTITY, Estimator(BatchRank())).lookahead == np.inf
    model = Estimator(BatchRank())
    model.fit(ENTITY.training, 0)
    np.testing.assert_array_equal(model.errors(TEST), model.estimator.decision_function(TEST))


@pytest.mark.parametrize(("name", "lookahead"), [("ECOD", np.inf), ("COPOD", np.inf), ("KNN", 0), ("PCA", 0)])
def test_pyod_detectors_are_marked_by_their_batch_dependence(name, lookahead):
    detector = getattr(pytest.importorskip(f"pyod.models.{name.lower()}"), name)()
    result = benchmark.run(ENTITY, Estimator(detector))
    assert result.lookahead == lookahead and result.metrics["auroc"] > 0.95


@pytest.mark.parametrize("estimator", [LocalOutlierFactor(), make_pipeline(StandardScaler(), LocalOutlierFactor())])
def test_local_outlier_factor_runs_in_novelty_mode(estimator):
    result = benchmark.run(ENTITY, Estimator(estimator))
    assert result.lookahead == 0 and result.metrics["auroc"] > 0.99


def test_estimator_without_a_scoring_method_is_rejected():
    with pytest.raises(InputError, match="DBSCAN cannot score new rows"):
        benchmark.run(ENTITY, Estimator(DBSCAN()))


@pytest.mark.parametrize("channel_count", [1, 3])
def test_pca_leaves_a_residual_if_the_variance_needs_every_component(channel_count, tmp_path):
    test = VALUES[400:, :channel_count] + LABELS[:, None] * VALUES[:300, :channel_count] * 20
    entity = benchmark.Entity.of(VALUES[:400, :channel_count], test, LABELS)
    assert benchmark.run(entity, Pca(), "error").metrics["auroc"] > 0.9
    benchmark.Detector.fit(entity, Pca()).save(tmp_path)
    assert benchmark.Detector.load(tmp_path).score(test).alarm[LABELS].any()
