"""What a release stored opens whole."""

import json
import tarfile

import numpy as np
import pytest
from scipy.special import expit

from benchmark import Detector
from benchmark.models.contract import recording
from benchmark.ranking.entries import build_entries
from benchmark.ranking.tables import build_model_rankings
from benchmark.results.cells import ResultStore
from benchmark.results.identity import drop_superseded
from tests.helpers import REFERENCE_DIRECTORY


def extract_archive(name, directory):
    with tarfile.open(REFERENCE_DIRECTORY / f"{name}.tar.xz") as archive:
        archive.extractall(directory, filter="data")
    return directory


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return extract_archive("format_1", tmp_path_factory.mktemp("format_1"))


def test_detectors_give_the_scores_that_they_gave(stored):
    directories = sorted((stored / "detectors").iterdir())
    assert len(directories) == 24
    for directory in directories:
        detector = Detector.load(directory)
        actual = np.append(detector.score(recording(80, 3, seed=1)).score, detector.threshold)
        expected = np.append(
            np.load(directory / "scores.npy"), json.loads((directory / "detector.json").read_text())["threshold"]
        )
        actual = expit(actual) if directory.name == "ocan" else actual  # it gave probabilities
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-3, err_msg=directory.name)


def test_results_open_with_their_fits(stored):
    results = ResultStore(stored / "results")
    entries = build_entries(results.load_cells())
    assert [entry.model for entry in entries] == ["pca", "raw_signal"]
    assert all(entry.get_estimate("fc1") and results.load_fit(entry.first.fit)["entities"] for entry in entries)


def test_detectors_of_0_2_0_give_their_scores_and_can_be_overwritten(tmp_path):
    directories = list((extract_archive("release_0.2.0", tmp_path) / "detectors").iterdir())
    assert len(directories) == 4
    for directory in directories:
        Detector.load(directory).save(directory, overwrite=True)
        scores = Detector.load(directory).score(recording(80, 3, seed=1)).score
        np.testing.assert_allclose(scores, np.load(directory / "scores.npy"), rtol=1e-3, atol=1e-3)


def test_cells_of_0_2_0_are_marked_and_only_those_of_the_paper_protocol_rank_beside_new_ones(sweep, results, tmp_path):
    (extract_archive("release_0.2.0", tmp_path) / "results").rename(results.directory)
    old_metrics = {
        cell.names["protocol"]: cell.metrics for cell in results.load_cells() if cell.names["model"] == "pca"
    }
    sweep("protocol=default,paper", "dataset.train_rows=200", "dataset.test_rows=200", "dataset.channels=3")
    entries = build_entries(drop_superseded(results.load_cells()))
    assert [(entry.protocol, entry.model, [cell.unversioned_release for cell in entry.cells]) for entry in entries] == [
        ("default", "pca", [""]),
        ("default (benchmark 0.2.0)", "pca", ["0.2.0"]),
        ("default (benchmark 0.2.0)", "raw_signal", ["0.2.0"]),
        ("paper", "pca", [""]),
        ("paper", "raw_signal", ["0.2.0"]),
    ]
    assert "Computed by benchmark 0.2.0: raw_signal." in build_model_rankings(entries[3:], "fc1")[0].table.notes
    assert entries[3].first.metrics | {"fit_s": 0} == pytest.approx(old_metrics["paper"] | {"fit_s": 0}, abs=1e-6)
