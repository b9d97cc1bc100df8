from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn import neighbors

import benchmark
from benchmark.core.entity import TrainingData
from benchmark.core.sequences import Sequences
from benchmark.datasets.autocorrelation import estimate_period
from benchmark.datasets.synthetic import Synthetic
from benchmark.datasets.tsb_ad import TsbAdM
from benchmark.models import neighbor_search
from benchmark.models.dual_ref_knn import DualRefKnn
from benchmark.models.lof import LocalOutlierFactor
from benchmark.models.neighbor_search import Exclusion, compute_mean_distances, find_neighbors
from tests.helpers import REQUIRES_GPU, make_sequence

DEVICES = ["cpu", pytest.param("cuda", marks=REQUIRES_GPU)]


def make_training_data(values):
    series = make_sequence(values)
    return TrainingData(series, tuple(range(values.shape[1])), series)


def standardize_curve(curve):
    return (curve - curve.mean()) / (curve.std() + 1e-8)


def describe_directly(values, size, is_pooled):
    """Return the statistics and the shapes of all windows, one window at a time."""
    differences, statistics, shapes = np.diff(values, axis=0, prepend=values[:1]), [], []
    for start in range(len(values) - size + 1):
        window, steps = values[start : start + size], differences[start : start + size]
        row = [window.std(), np.ptp(window), window.max(), window.min(), window.mean()]
        statistics.append(row if is_pooled else [*row, steps.std(), np.abs(steps).mean(), np.abs(steps).max()])
        normalized, length = (window - window.mean()) / (window.std(ddof=1) + 1e-8), min(32, size)
        shapes.append([normalized[i * size // length : -(-(i + 1) * size // length)].mean() for i in range(length)])
    return [np.array(statistics)] + ([] if is_pooled or size < 8 else [np.array(shapes) / np.sqrt(length)])


def sum_curves_directly(values, reference, sizes, is_pooled=False):
    curves = [[], []]
    for size in sizes:
        queries, references = (describe_directly(array, size, is_pooled) for array in (values, reference))
        mean, std = references[0].mean(0), references[0].std(0, ddof=1) + 1e-8
        queries[0], references[0] = (queries[0] - mean) / std, (references[0] - mean) / std
        for index, distances in enumerate(map(cdist, queries, references)):
            if reference is values:
                distances[np.abs(np.subtract.outer(*[np.arange(len(distances))] * 2)) < size] = np.inf
            scores = np.sort(distances)[:, :3].mean(1)
            curve = np.array([scores[max(row - size + 1, 0) : row + 1].mean() for row in range(len(values))])
            curves[index].append(standardize_curve(curve))
    return sum(np.max(group, 0) for group in curves if group)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("seed", range(12))
def test_search_matches_the_full_distance_matrix(seed, device, monkeypatch):
    monkeypatch.setitem(neighbor_search.MAX_BLOCK_VALUES, device, 1000)
    rng = np.random.default_rng(seed)
    feature_count, count = rng.integers(1, [34, 9]).tolist()
    queries, references = (
        np.repeat(rng.normal(size=(size, feature_count)).cumsum(0), rng.integers(1, 6, size), 0).astype(np.float32)
        for size in (rng.integers(1, 900 if seed == 0 else 60), rng.integers(count, 150))
    )
    matrix, exclusion = cdist(queries, references), None
    if seed % 2:
        limits = np.sort(np.sort(rng.integers(0, len(references) + 1, (len(queries), 2)), 1), 0)
        limits[-1] = limits[-1, 0], len(references)
        limits[0, 0] = 0
        columns = np.arange(len(references))
        matrix[(columns >= limits[:, :1]) & (columns < limits[:, 1:])] = np.inf
        exclusion = Exclusion(*torch.tensor(limits.T, device=device))
    expected = np.sort(matrix)[:, :count]
    arguments = torch.tensor(queries, device=device), torch.tensor(references, device=device), count, exclusion
    distances, indices = (tensor.cpu().numpy() for tensor in find_neighbors(*arguments))
    np.testing.assert_allclose(np.sort(distances), expected, rtol=1e-4)
    np.testing.assert_allclose(np.take_along_axis(matrix, indices, 1), distances, rtol=1e-4)
    np.testing.assert_allclose(compute_mean_distances(*arguments), expected.mean(1), rtol=1e-5)


def test_distance_is_infinite_if_too_few_references_remain():
    points = torch.arange(5.0)[:, None]
    exclusion = Exclusion(torch.tensor([0, 0, 0, 1, 2]), torch.tensor([3, 4, 5, 5, 5]))
    for distances in (
        find_neighbors(points, points, 2, exclusion)[0].mean(1),
        compute_mean_distances(points, points, 2, exclusion),
    ):
        assert distances.tolist() == [3.5, np.inf, np.inf, np.inf, 3.5]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("window", "n_neighbors"), [(1, 50), (3, 7)])
def test_lof_matches_scikit_learn(window, n_neighbors, device):
    train, test = np.split(np.random.default_rng(window).normal(size=(500, 4)).astype(np.float32), [300])
    model = LocalOutlierFactor(window, n_neighbors=n_neighbors)
    model.device = device
    model.fit(make_training_data(train), 0)
    reference = neighbors.LocalOutlierFactor(n_neighbors, novelty=True).fit(model.flatten_windows(train))
    expected = -reference.score_samples(model.flatten_windows(test))
    np.testing.assert_allclose(model.errors(test)[window - 1 :], expected, rtol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("channel_count", [2, 4], ids=["both references", "training reference"])
def test_dual_ref_knn_matches_the_direct_definition(channel_count, device):
    rng, rows = np.random.default_rng(channel_count), np.arange(160)[:, None]
    continuous = np.sin(2 * np.pi * rows / 6 + np.arange(channel_count)) + rng.normal(0, 0.3, (160, channel_count))
    values = np.column_stack([continuous, rng.random(160) < 0.2]).astype(np.float32)
    model = DualRefKnn(window_sizes=(16, 40))
    model.device = device
    model.fit(make_training_data(values[:70]), 0)
    sizes, channel_sums = {16, 40, estimate_period(values[:, 0]), 2 * estimate_period(values[:, 0])}, []
    for channel in values.astype(float).T[:channel_count, :, None]:
        references = [channel[:70], channel] if channel_count <= 3 else [channel[:70]]
        channel_sums.append(standardize_curve(sum(sum_curves_directly(channel, item, sizes) for item in references)))
    pooled = (values - values.mean(0, dtype=float)) / values.std(0, dtype=float)
    expected = standardize_curve(sum_curves_directly(pooled, pooled[:70], sizes, True)) + standardize_curve(
        np.mean(channel_sums, 0)
    )
    np.testing.assert_allclose(model.errors(values).sum(1), expected, atol=1e-4)


def test_dual_ref_knn_gives_the_published_vus_pr(real_data):
    entities = [
        TsbAdM(whole_file=True)._read_file(next(Path(real_data).glob(f"tsb_ad_m/{number}_*")))
        for number in ("006", "008")
    ]
    for entity, expected in zip(entities, (0.5525, 0.8284)):
        model = DualRefKnn()
        model.fit(entity.training, 0)
        metrics = benchmark.evaluate(model.errors(entity.test.values).sum(1), entity.labels, "top_k", entity.vus_buffer)
        assert metrics["vus_pr"] == pytest.approx(expected, abs=2e-4)


def test_dual_ref_knn_does_not_match_training_windows_with_themselves(monkeypatch):
    values = np.random.default_rng(0).normal(size=(200, 4)).astype(np.float32)
    data = TrainingData(Sequences(values, np.array([0, 90, 200])), (0, 1, 2, 3))
    model, minima = DualRefKnn(window_sizes=(16,), output="errors"), []

    def record_minimum(*arguments):
        minima.append((distances := compute_mean_distances(*arguments[:2], 1, arguments[3])).min())
        return distances

    monkeypatch.setattr("benchmark.models.dual_ref_knn.compute_mean_distances", record_minimum)
    model.fit(data, 0)
    assert model.training_errors(data).values.all() and min(minima) > 0
    model.errors(values[:90])
    assert min(minima) == 0


@pytest.mark.parametrize(("output", "scoring"), [("score", "own"), *product(["errors"], ["error", "gauss_s"])])
def test_dual_ref_knn_finds_and_attributes_faults_and_is_marked_as_looking_ahead(output, scoring):
    dataset = Synthetic(channels=4, train_rows=400, test_rows=500, events=1, faults="noise")
    result = benchmark.run(dataset, DualRefKnn(window_sizes=(16,), output=output), scoring)
    assert result.metrics["auroc"] > 0.9 and result.metrics["hitrate_100"] == 1 and result.lookahead == np.inf
