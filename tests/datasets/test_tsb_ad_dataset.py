from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from scipy.signal import argrelextrema

from benchmark.core.exceptions import InputError, MissingDataError
from benchmark.datasets.autocorrelation import estimate_period
from benchmark.datasets.loading import load
from benchmark.datasets.tsb_ad import TsbAdM
from tests.datasets.raw_files import write_tsb_ad_file

GRADED_NAME, TUNING_NAME = "057_SMD_id_1_Facility_tr_200_1st_300", "004_MSL_id_3_Sensor_tr_200_1st_300"


@pytest.fixture
def root(tmp_path):
    for name in GRADED_NAME, TUNING_NAME:
        write_tsb_ad_file(tmp_path / "tsb_ad_m/TSB-AD-M", name)
    return tmp_path / "tsb_ad_m"


@pytest.mark.parametrize(
    ("split", "names", "total"),
    [("graded", [GRADED_NAME], 180), ("tuning", [TUNING_NAME], 20), ("all", [TUNING_NAME, GRADED_NAME], 200)],
)
def test_split_selects_files_by_number(root, split, names, total):
    _, summary = load(TsbAdM(split=split), root.parent)
    assert summary.entities == names
    assert summary.differences == [f"only {len(names)} of its {total} entities are present"]


def test_whole_file_includes_the_training_prefix(root):
    (suffix,), (whole,) = (load(TsbAdM(whole_file=value), root.parent)[0] for value in (False, True))
    np.testing.assert_array_equal(whole.test.values, np.concatenate([suffix.train.values, suffix.test.values]))
    assert whole.train.rows == 200 and (whole.labels.argmax(), suffix.labels.argmax()) == (300, 100)
    assert suffix.continues_training and not whole.continues_training


def test_vus_buffer_is_the_period_unless_disabled(root):
    assert load(TsbAdM(), root.parent)[0][0].vus_buffer == 25
    assert load(TsbAdM(period_as_vus_buffer=False, vus_buffer=7), root.parent)[0][0].vus_buffer is None
    with pytest.raises(InputError, match="period_as_vus_buffer=false"):
        TsbAdM(vus_buffer=7)


def test_archive_and_extracted_files_have_the_same_fingerprint(root):
    expected = load(TsbAdM(), root.parent)[1].fingerprint
    with ZipFile(root / "TSB-AD-M.zip", "w") as archive:
        for path in list(root.rglob("*.csv")):
            archive.write(path, path.relative_to(root))
            archive.writestr(f"__MACOSX/._{path.name}", b"\0")
            path.unlink()
    assert load(TsbAdM(), root.parent)[1].fingerprint == expected


def test_rows_with_a_missing_value_are_dropped_and_invalid_files_are_named(root):
    path = next(root.rglob("057*"))
    frame = pd.read_csv(path)
    frame.iloc[250, 1] = np.nan
    frame.to_csv(path, index=False)
    assert load(TsbAdM(whole_file=True), root.parent)[0][0].labels.argmax() == 299
    for invalid_frame, message in (frame.iloc[:, :-1], "must be 'Label'"), (frame[:150], "150 complete rows"):
        invalid_frame.to_csv(path, index=False)
        with pytest.raises(InputError, match=f"{GRADED_NAME}.*{message}"):
            load(TsbAdM(), root.parent)
    path.unlink()
    with pytest.raises(MissingDataError, match=r"dataset\.split=graded"):
        load(TsbAdM(), root.parent)


@pytest.mark.parametrize("seed", range(20))
def test_period_matches_the_direct_autocorrelation(seed):
    rng = np.random.default_rng(seed)
    row_count = int(rng.integers(50, 1500))
    channel = np.sin(2 * np.pi * np.arange(row_count) / rng.uniform(2, 400)) + rng.normal(0, seed % 3 / 10, row_count)
    centred = channel - channel.mean()
    correlation = np.correlate(centred, centred, "full")[row_count - 1 :][3:401]
    peaks = argrelextrema(correlation, np.greater)[0]
    lag = 3 + peaks[correlation[peaks].argmax()] if len(peaks) else 125
    assert estimate_period(channel) == (lag if lag <= 300 else 125)
    assert estimate_period(np.ones(row_count)) == 125


def test_periods_of_real_files(real_data):
    paths = (next(Path(real_data).glob(f"tsb_ad_m/*MSL*_tr_{row_count}_*")) for row_count in (656, 1150))
    assert [estimate_period(pd.read_csv(path).to_numpy()[:, 0]) for path in paths] == [181, 9]
