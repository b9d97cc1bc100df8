from pathlib import Path

import numpy as np
import pytest

from benchmark import Entity
from benchmark.core.exceptions import InputError
from benchmark.core.outliers import find_outliers
from benchmark.datasets.files import Files
from benchmark.preprocessing.preprocessor import Preprocessor
from benchmark.readers.numbers import parse_number
from tests.readers.exports import get_schema, make_frame, read_both_ways, read_entity, to_csv, write_file

FRAME = make_frame(900)
LABELS = FRAME.index.isin([*range(700, 720), *range(800, 830)]).astype(int)


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        *(("1.234,5", None, 1234.5), ("1,234.5", ",", 1234.5), ("1\u202f234,5", None, 1234.5), ("1'234", None, 1234)),
        *(
            ("1,234", ",", 1.234),
            ("1,234", ".", 1234),
            ("1.234", ",", 1234),
            ("1,234", None, None),
            ("0,234", ".", 0.234),
        ),
        *(
            ("\u22122,5E-3", None, -0.0025),
            ("12 %", None, 12),
            ("ON", None, 1),
            ("1,2,3", ".", None),
            ("1 2", ".", None),
        ),
    ],
)
def test_number_spellings(text, decimal, expected):
    assert parse_number(text, decimal) == expected


@pytest.mark.parametrize(
    ("value", "count", "is_code"),
    [(-200, 50, True), (-9999, 1, True), (32767, 500, True), (3.4e38, 1, True), (850, 20, False), (0, 1, False)],
)
def test_a_far_off_training_value_does_not_stretch_the_scaler(value, count, is_code, tmp_path):
    frame, rows = FRAME.copy(), slice(100, 99 + count)
    frame.loc[rows, "Flow"] = np.nan
    expected = Preprocessor().scaler(Entity.of(frame))
    frame.loc[rows, "Flow"] = value
    path = write_file(tmp_path, to_csv(frame))
    for entity in read_entity(path), Entity.of(frame):
        assert np.array_equal(Preprocessor().scaler(entity).scale, expected.scale)
        assert any(note.startswith(f"Flow: {value:.10g} in {count} training rows") for note in entity.notes)
        assert np.isnan(get_schema(entity).mask_missing(np.array([[value, 3.0, 20]]))[0, 0]) == is_code
    assert frame.Flow[100] == value == read_entity(path, mask_outliers=False).train.values[100, 0]


def test_legitimate_rare_values_are_kept():
    rng, rows = np.random.default_rng(0), np.arange(5000)
    signals = {
        "rare switch": (rows % 500 == 0) * 255.0,
        "states": rng.choice([0, 1, 2, 99], 5000, p=[0.5, 0.3, 0.19, 0.01]),
        "shutdown": np.where(rows < 300, 0, rng.normal(100, 1, 5000)),
        "second regime": np.where(rows < 100, 500, 0) + rng.normal(0, 1, 5000),
        "skewed": rng.lognormal(0, 1, 5000),
        "reaches a code": rng.integers(0, 256, 5000),
        "empty": np.full(5000, np.nan),
    }
    assert find_outliers(np.column_stack([*signals.values()]), [*signals]).values == {}


def test_a_negative_code_close_to_a_wide_range_and_several_spikes_are_found():
    values = np.random.default_rng(0).uniform(2, 1500, (20_000, 2))
    values[::10, 0], values[[7, 9, 11], 1] = -200, [1e6, 3e7, -5e5]
    assert find_outliers(values, ["NOx", "CO"]).values == {"NOx": [-200], "CO": [-5e5, 1e6, 3e7]}


def test_na_values_apply_to_training_and_later_data(tmp_path):
    frame = FRAME[:40].astype({"Flow": object})
    frame.loc[[3, 4], "Flow"] = 41, "7 ERR"
    path = write_file(tmp_path, to_csv(frame))
    entity = read_entity(path, na_values=[41, "7 err"])
    assert np.flatnonzero(np.isnan(entity.train.values[:, 0])).tolist() == [3, 4]
    assert [row[0] for row in read_both_ways(path, get_schema(entity))[None][0][3:5]] == [None, None]


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        *((name, LABELS) for name in ("ATT_FLAG", "fault", "Machine failure", "class", "status", "isFault", "y")),
        ("faultNumber", 7 * LABELS),
        ("machine_status", np.where(LABELS, "RECOVERING", "NORMAL")),
    ],
)
def test_a_label_column_under_another_name_is_no_sensor(name, labels, tmp_path):
    entity = read_entity(write_file(tmp_path, to_csv(FRAME.assign(**{name: labels}))), train_until=600)
    assert entity.channels == ("Flow", "Pressure", "Temp") and np.array_equal(entity.labels, LABELS[600:])


def test_sensors_with_similar_names_stay_sensors(tmp_path):
    sensors = {"y": FRAME.Flow, "Fault current": FRAME.Temp, "Pump status": LABELS, "status": 1 - LABELS}
    path = write_file(tmp_path, to_csv(FRAME.assign(**sensors, Door_flag=LABELS, Fan_fault=0)))
    entity = read_entity(path)
    assert {*entity.channels} == {"Flow", "Pressure", "Temp", *sensors}
    assert sum("looks like a label" in note for note in entity.notes) == 2
    assert "Door_flag" in read_entity(path, sensors="door_flag").channels


@pytest.mark.parametrize(
    "leak",
    [LABELS, 5 - 3 * LABELS, LABELS * FRAME.index, np.roll(LABELS, 1), np.convolve(LABELS, np.ones(3) / 3, "same")],
    ids=["copy", "recoded", "varying", "delayed", "smoothed"],
)
def test_a_channel_derived_from_the_labels_is_refused(leak, tmp_path):
    path = write_file(tmp_path, to_csv(frame := FRAME.assign(label=LABELS, Aux=leak)))
    with pytest.raises(InputError, match=r"'Aux' equals the labels.*dataset\.ignore"):
        read_entity(path, train_until=600)
    with pytest.raises(InputError, match="'Aux' equals the labels"):
        Entity.of(frame[:600], frame[600:], frame.label[600:])
    assert "Aux" in read_entity(path, train_until=600, sensors=["Aux"]).channels


def test_an_unused_test_file_is_reported(tmp_path):
    train, test = (write_file(tmp_path, to_csv(FRAME), name) for name in ("train.csv", "test.csv"))
    dataset = Files(train=str(train), test=str(test), inject=True)
    assert "dataset.test was not used" in dataset.describe_differences(dataset.read_entities(Path()))[-1]
