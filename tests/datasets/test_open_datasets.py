import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmark.core.exceptions import InputError
from benchmark.datasets.asd import Asd
from benchmark.datasets.batadal import Batadal
from benchmark.datasets.jumpstarter import JumpStarter2, JumpStarter3
from benchmark.datasets.loading import load
from benchmark.datasets.psm import Psm


def write_asd_server(root, labels, causes_text):
    for subdirectory in "processed", "interpretation_label":
        (root / subdirectory).mkdir(parents=True)
    for split, array in {"train": np.zeros((30, 4)), "test": np.ones((20, 4)), "test_label": labels}.items():
        (root / "processed" / f"omi-3_{split}.pkl").write_bytes(pickle.dumps(array, protocol=3))
    (root / "interpretation_label" / "omi-3.txt").write_text(causes_text)


def write_psm(root, train_row_count, labels):
    """Write simulated values in PSM's format, with one missing training value."""
    root.mkdir(exist_ok=True)
    times = pd.Index(np.arange(train_row_count + len(labels), dtype=float), name="timestamp_(min)")
    values = pd.DataFrame(np.ones((len(times), 25), int), times).add_prefix("feature_").astype({"feature_3": float})
    values.iloc[5, 3] = np.nan
    values.iloc[:train_row_count].to_csv(root / "train.csv")
    values.iloc[train_row_count:].to_csv(root / "test.csv")
    pd.DataFrame({"label": labels}, times[train_row_count:]).to_csv(root / "test_label.csv")


@pytest.mark.parametrize("dataset", [Asd(), Batadal()])
def test_real_data_matches_the_known_counts(dataset, real_data):
    _, summary = load(dataset, Path(real_data))
    assert summary.statistics == dataset.expected_statistics._asdict() and summary.unmatched_causes == []


@pytest.mark.parametrize(
    ("dataset", "file_count"), [(Asd(), 48), (JumpStarter2(), 90), (JumpStarter3(), 90), (Batadal(), 3)]
)
def test_every_required_file_has_a_pinned_download(dataset, file_count, tmp_path):
    downloads = dataset.list_downloads()
    assert {tmp_path / name for name in downloads} == set(dataset.list_files(tmp_path)) and len(downloads) == file_count
    assert all(len(checksum) == 64 and url.endswith(Path(name).name) for name, (url, checksum) in downloads.items())


def test_jumpstarter_loads_the_present_services(real_data, tmp_path):
    for split in "train", "test", "test_label":
        (directory := tmp_path / "jumpstarter/Dataset3" / split).mkdir(parents=True)
        shutil.copy(f"{real_data}/jumpstarter/Dataset3/{split}/service7.csv", directory)
    (entity,), summary = load(JumpStarter3(), tmp_path)
    assert (entity.name, entity.train.values.shape, entity.labels.shape) == ("service7", (5760, 19), (7200,))
    assert summary.differences == ["only 1 of its 30 entities are present"]


def test_asd_causes_are_matched_by_overlap(tmp_path):
    labels = np.isin(np.arange(20), [2, 3, 4, 5, 10, 11]).astype(float)
    write_asd_server(tmp_path / "asd", labels, "1-3:1\n4-5:1,3\n6-9:2\n11-11:4")
    (entity,), _ = load(Asd(), tmp_path)
    assert entity.causes == {2: (0, 2), 10: (3,)} and entity.unmatched_causes == ("rows 6-9",)


def test_asd_rejects_a_pickle_of_other_types(tmp_path):
    write_asd_server(tmp_path / "asd", Path("labels"), "")
    with pytest.raises(InputError, match="only NumPy arrays are allowed"):
        load(Asd(), tmp_path)


def test_psm_at_full_size_matches_the_rounded_counts(tmp_path):
    labels = np.zeros(87_841, int)
    for event_index in range(72):
        labels[1000 * event_index :][: 338 + (event_index < 47)] = 1
    write_psm(tmp_path / "psm", 132_480, labels)
    (entity,), summary = load(Psm(), tmp_path)
    assert summary.differences == [] and entity.continues_training and np.isnan(entity.train.values[5, 3])


def test_psm_reports_wrong_counts_and_misaligned_labels(tmp_path):
    write_psm(tmp_path / "psm", 20, [0, 1, 0])
    assert "20 training rows, expected 132,500" in load(Psm(), tmp_path)[1].differences
    (tmp_path / "psm/test_label.csv").write_text("timestamp_(min),label\n0.0,0\n1.0,1\n2.0,0\n")
    with pytest.raises(InputError, match="differ in their timestamp"):
        load(Psm(), tmp_path)
