import numpy as np
import pandas as pd
import pytest

from benchmark import Entity
from benchmark.core.exceptions import InputError
from benchmark.core.frames import to_values
from tests.readers.exports import make_frame, to_long

FRAME = make_frame().set_index("Time")
LABELS = pd.Series(np.arange(60) // 10 == 2, FRAME.index).astype(int)


@pytest.mark.parametrize(
    "labels",
    [
        *(LABELS[::-1], LABELS.to_frame(), LABELS.to_numpy()[:, None], LABELS.astype("boolean"), LABELS.tolist()),
        *(
            LABELS.astype("Int64"),
            LABELS.map({0: "Normal", 1: "Attack"}).astype("category"),
            np.where(LABELS, "1", "0"),
        ),
    ],
)
def test_labels_are_aligned_and_converted(labels):
    assert Entity.of(FRAME, FRAME, labels).labels.tolist() == LABELS.astype(bool).tolist()


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (LABELS.shift(5, freq="10min"), "indexes of labels and test differ"),
        (LABELS.reset_index(drop=True), "indexes of labels and test differ"),
        (LABELS.astype("Int64").mask(LABELS == 1), "row 20 has"),
        (np.where(LABELS, "odd", "normal"), "row 20 has odd"),
        (np.zeros((60, 2)), r"shape \(60, 2\)"),
        (np.zeros(59), "59 labels for 60 test rows"),
    ],
)
def test_unusable_labels_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        Entity.of(FRAME, FRAME, labels)


@pytest.mark.parametrize(
    "frame",
    [
        *(FRAME, FRAME.rename_axis(None), FRAME[::-1], FRAME.to_period("10min"), FRAME.tz_localize("Asia/Tokyo")),
        *(FRAME.reset_index(names="when"), FRAME.reset_index().astype({"Time": str}), FRAME.assign(anomaly=0)),
        *(FRAME.reset_index().convert_dtypes(dtype_backend="pyarrow"), FRAME.set_axis(FRAME.index - FRAME.index[0])),
        FRAME.set_axis(FRAME.index.strftime("%d/%m/%Y %H:%M").rename(None)),
    ],
)
def test_the_rate_comes_from_a_time_index_or_column(frame):
    entity = Entity.of(frame)
    assert entity.channels == ("Flow", "Pressure", "Temp") and entity.rate_hz == 1 / 600
    assert np.array_equal(entity.train.values, FRAME)


def test_test_rows_are_sorted_with_their_labels_and_continue_training():
    entity = Entity.of(
        FRAME[:15], FRAME[15:][::-1].rename(columns=str.upper).iloc[:, ::-1], LABELS[15:].to_numpy()[::-1]
    )
    assert np.array_equal(entity.test.values, FRAME[15:]) and np.array_equal(entity.labels, LABELS[15:])
    assert entity.continues_training and not Entity.of(FRAME[:15], FRAME[40:]).continues_training


def test_nullable_and_text_cells_become_floats():
    frame = pd.DataFrame({"a": [1, None], "b": [True, None], "c": ["On", None]}).convert_dtypes()
    assert np.array_equal(to_values(frame), [[1, 1, 1], [np.nan] * 3], equal_nan=True)
    assert np.array_equal(to_values({"B": pd.NA, "a": 2, "z": "text"}, ["a", "b"]), [[2, np.nan]], equal_nan=True)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (to_long(FRAME.reset_index()), "each value of 'Tag'"),
        (pd.concat({"A": FRAME, "B": FRAME}, names=["Rig"]), "each value of 'Rig'"),
        (pd.concat([FRAME.assign(machine_id=1), FRAME.assign(machine_id=2)]), "each value of 'machine_id'"),
        (FRAME.assign(Mode="Auto"), "column 'Mode': 'Auto' is not a number"),
        (FRAME.set_axis(["a", "b", "a"], axis=1), "two columns named 'a'"),
    ],
)
def test_frames_that_are_no_single_series_are_refused(frame, message):
    with pytest.raises(InputError, match=message):
        Entity.of(frame)
