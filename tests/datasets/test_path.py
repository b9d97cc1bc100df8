import pickle
from pathlib import Path

import numpy as np
import pytest

from benchmark.core.exceptions import InputError
from benchmark.datasets.autocorrelation import estimate_window
from benchmark.datasets.loading import load
from benchmark.datasets.path import IS_NOMINAL_ONLY, PublishedPath, downsample_runs, parse_label
from benchmark.datasets.path_files import read_folds
from benchmark.datasets.path_sim import SimulatedPath, read_cycle
from benchmark.preprocessing.preprocessor import Preprocessor

SMALL = {"cycles": 2, "longest_s": 60, "nominal": 8, "anomalous": 10}


def test_simulated_pickles_load_as_path_in_every_version_and_spelling(tmp_path, command):
    settings = [f"dataset.{key}={value}" for key, value in SMALL.items()]
    assert command("data", "simulate", f"out={tmp_path}/path/1_postsim", *settings)[0] == 0
    assert "already holds pickles" in command("data", "simulate", f"out={tmp_path}/path/1_postsim")[1]
    (tmp_path / "path/1_postsim/test.pkl").rename(tmp_path / "path/1_postsim/testing.pkl")
    sizes = {}
    for version in IS_NOMINAL_ONLY:
        folds, summary = load(PublishedPath(version=version), tmp_path)
        assert summary.fingerprint == load(SimulatedPath(version=version, **SMALL), tmp_path)[1].fingerprint
        assert "not the published PATH" in summary.differences[0]
        assert all(fold.labels.any() == (version != "forecasting") for fold in folds)
        sizes[version] = len(folds[0].train)
    assert sizes["unsupervised"] > sizes["semi_supervised"] == sizes["forecasting"]


def test_validation_rows_are_whole_sequences_excluded_from_scaling():
    (fold,) = SimulatedPath(fold=1, **SMALL).read_entities(Path())
    assert (fold.train.bounds[:-1] >= fold.validation_start_index).sum() == round(len(fold.train) / 5)
    fitted = Preprocessor("z_score")(fold).train.values[: fold.validation_start_index]
    np.testing.assert_allclose([fitted.mean(0), fitted.std(0) - 1], 0, atol=1e-3)


class CreatesFileOnUnpickling:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_pickle_with_other_globals_is_rejected_without_execution(tmp_path):
    path = tmp_path / "train.pkl"
    for content, message in [
        (CreatesFileOnUnpickling(tmp_path / "ran"), "only NumPy arrays"),
        (np.array([None]), "only numeric"),
    ]:
        path.write_bytes(pickle.dumps([[content]]))
        with pytest.raises(InputError, match=message):
            read_folds(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("old_numpy", [False, True])
def test_labels_come_from_the_metadata(tmp_path, old_numpy):
    array = np.ones((9, 16), np.dtype("f4", metadata={"file_name": "BCDC_144_572_torquereq_9397.mat"}))
    content = (
        pickle.dumps([[array]], 3).replace(b"numpy._core", b"numpy.core") if old_numpy else pickle.dumps([[array]], 4)
    )
    (path := tmp_path / "test.pkl").write_bytes(content)
    [[(name, values)]] = read_folds(path)
    assert parse_label(name) == ("torquereq", 1879) and np.array_equal(values, array)
    assert parse_label("US06_200_800_extwind_control.mat") == ("normal", None)
    path.write_bytes(content[:-40])
    with pytest.raises(InputError, match="cannot load"):
        read_folds(path)


def test_the_low_pass_filter_matches_the_papers_recurrence():
    x = np.random.default_rng(0).random((23, 16))
    y = [x[0]]
    for t in range(1, 23):
        y.append(0.24524 * (x[t] + x[t - 1]) + 0.50953 * y[-1])
    np.testing.assert_allclose(downsample_runs([[("name", x)]])[0][0][1], y[::5], atol=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_the_estimated_window_matches_the_direct_autocorrelation(seed):
    x = np.random.default_rng(seed).normal(size=200 * (seed + 1)).cumsum()
    r = np.correlate(x - x.mean(), x - x.mean(), "full")[len(x) - 1 :] / (len(x) * x.var())
    lag = next(k for k in range(1, len(x)) if r[k] < 2.576 * np.sqrt((1 + 2 * (r[1:k] ** 2).sum()) / len(x)))
    nearest = min((2**power for power in range(13, 0, -1)), key=lambda size: abs(size - lag))
    assert estimate_window([np.column_stack([x, np.ones(len(x))])]) == nearest


def test_cycle_files_are_converted_to_metres_per_second(tmp_path):
    path = tmp_path / "cycle.csv"
    path.write_text(
        "My cycle\nTime;Speed (km/h)\n"
        + "".join(f"{t};{3.6 * min(t, 40 - t):.1f}\n".replace(".", ",") for t in range(41))
    )
    assert read_cycle(path, None)[[0, 15, 200]] == pytest.approx([0, 1.5, 20])
    assert SimulatedPath(cycle_files=str(tmp_path), nominal=12).simulate_campaign().normal[0][1][:, 9].max() > 55
    path.write_text(path.read_text().replace(" (km/h)", ""))
    with pytest.raises(InputError, match=r"set dataset\.speed_unit"):
        read_cycle(path, None)
