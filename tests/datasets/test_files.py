from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmark.core.exceptions import InputError
from benchmark.datasets.files import Files
from benchmark.datasets.loading import load
from benchmark.readers.schema import TableSchema

TIME = pd.date_range("2024-03-12 22:00", periods=300, freq="min")
CLEAN = pd.DataFrame(
    {
        "time": TIME,
        "flow": np.arange(300) * 7.25 + 0.01,
        "pump": np.arange(300) % 2,
        "label": (np.arange(300) // 10 == 25) * 1,
    }
)


def read_entity(path, **settings):
    return Files(**{"path": str(path), "train_until": 200} | settings).read_entities(Path())[0]


def summarize_entity(entity):
    sides = [(side.values.tolist(), side.bounds.tolist()) for side in (entity.train, entity.test)]
    return [name.lower() for name in entity.channels], sides, entity.labels.tolist(), round(1 / entity.rate_hz)


def to_csv(frame=CLEAN, **options):
    return frame.to_csv(**{"index": False} | options)


EXPORTS = {
    "semicolons and decimal commas": to_csv(sep=";", decimal=","),
    "quoted decimal commas": to_csv(decimal=","),
    "thousands": to_csv(float_format="{:,.2f}".format),
    "tabs and a byte-order mark": "\ufeff" + to_csv(sep="\t", lineterminator="\r\n"),
    "title, empty rows": "Plant export,,,\nFrom:,2024-03-12\n\n" + to_csv().replace("\n", "\n,,,\n", 5) + "\n\n",
    "units": to_csv().replace("\n", "\n,m3/h,[-],\n", 1),
    "padded, reordered, upper case": to_csv(CLEAN.iloc[:, ::-1].rename(columns=lambda name: f" {name.upper()} ")),
    "dashes for units": to_csv().replace("\n", "\n-,m3/h,-,-\n", 1),
    "remarks": to_csv(CLEAN.assign(remarks=["checked", "", "see log"] * 100)),
    "an index column": to_csv(index=True),
    "words": to_csv(
        CLEAN.assign(pump=CLEAN.pump.map({0: "Off", 1: "ON"}), label=CLEAN.label.map({0: "Normal", 1: "Attack"}))
    ),
    "day first": to_csv(date_format="%d/%m/%Y %H:%M"),
    "month first": to_csv(date_format="%m/%d/%Y %I:%M:%S %p"),
    "date and clock": to_csv(CLEAN.assign(date=TIME.strftime("%d.%m.%Y"), time=TIME.strftime("%H:%M:%S"))),
    "epoch": to_csv(CLEAN.assign(time=TIME.as_unit("ms").asi8)),
    "newest first": to_csv(CLEAN[::-1]),
}


@pytest.fixture
def clean(tmp_path):
    (path := tmp_path / "clean.csv").write_text(to_csv())
    return path


def test_a_plain_csv_gives_channels_labels_and_rate(clean):
    entity = read_entity(clean)
    assert entity.channels == ("flow", "pump") and entity.test.values[0].tolist() == [1450.01, 0]
    assert np.flatnonzero(entity.labels).tolist() == list(range(50, 60)) and entity.rate_hz == 1 / 60


@pytest.mark.parametrize("name", [*EXPORTS, "xlsx", "parquet", "overlapping files"])
def test_export_variants_match_the_plain_csv(name, clean, tmp_path):
    path = tmp_path / f"saved.{name if name in ('xlsx', 'parquet') else 'csv'}"
    if name == "xlsx":
        with pd.ExcelWriter(path) as book:
            pd.DataFrame(columns=["Exported by the historian"]).to_excel(book, sheet_name="Notes", index=False)
            CLEAN.to_excel(book, sheet_name="Data", index=False, startrow=2)
    elif name == "parquet":
        CLEAN.set_index("time").to_parquet(path)
    elif name == "overlapping files":
        (path := tmp_path / "directory").mkdir()
        for stem, rows in ("b", slice(120)), ("a", slice(110, 300)):
            (path / f"{stem}.csv").write_text(to_csv(CLEAN[rows]))
    else:
        path.write_text(EXPORTS[name], encoding="utf-8")
    assert summarize_entity(read_entity(path)) == summarize_entity(read_entity(clean))


@pytest.mark.parametrize(
    ("content", "message", "setting"),
    [
        (
            to_csv(CLEAN[:110], date_format="%d/%m/%Y %H:%M"),
            r"row 2, column 'time'.*dataset\.dayfirst",
            {"dayfirst": True},
        ),
        (to_csv(CLEAN.assign(flow="1,234"), sep=";"), r"row 2, column 'flow'.*dataset\.decimal", {"decimal": "comma"}),
        (to_csv().replace("14.51", "14.5 bar"), r"row 4, column 'flow'.*dataset\.ignore", {"ignore": ["Flow"]}),
        (
            to_csv(CLEAN.assign(label=1 - 2 * CLEAN.label)),
            r"row 252, column 'label'.*dataset\.anomalous",
            {"anomalous": -1},
        ),
        (to_csv(CLEAN.assign(anomaly=0)), r"several label columns.*dataset\.label", {"label": "Anomaly"}),
        (to_csv().replace("flow", "Kühler"), r"dataset\.encoding", {"encoding": "cp1252"}),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_an_ambiguity_error_names_the_setting_that_resolves_it(tmp_path, content, message, setting):
    (path := tmp_path / "export.csv").write_text(content, encoding="cp1252")
    with pytest.raises(InputError, match=f"export.csv.*{message}"):
        read_entity(path, train_until=50)
    assert read_entity(path, train_until=50, **setting).train.rows == 50


def test_split_exclude_resample_and_events(clean):
    pause, event = ["2024-03-12T22:30", "2024-03-12T22:59"], ["2024-03-13T01:00", "2024-03-13T01:09"]
    entity = read_entity(clean, train_until="2024-03-13", exclude=[pause], events=[event], resample="2min")
    assert entity.train.bounds.tolist() == [0, 15, 45] and entity.train.values[0].tolist() == pytest.approx(
        [3.635, 0.5]
    )
    assert np.flatnonzero(entity.labels).tolist() == list(range(30, 35)) and entity.rate_hz == 1 / 120
    with pytest.raises(InputError, match="no row lies from 2023"):
        read_entity(clean, events=[["2023-03-13", "2023-03-14"]])
    with pytest.raises(InputError, match="no test rows are left"):
        read_entity(clean, train_until="2025-01-01")


def test_a_pause_starts_a_new_sequence(tmp_path):
    (path := tmp_path / "a.csv").write_text(to_csv(CLEAN.drop(range(40, 70)).drop(5)))
    assert read_entity(path).train.bounds.tolist() == [0, 39, 200]


def test_tsb_ad_npy_and_headerless_files(tmp_path):
    (path := tmp_path / "001_Pump_id_1_Facility_tr_120_1st_250.csv").write_text(
        to_csv(CLEAN.iloc[:, 1:]).replace("label", "Label")
    )
    entity = read_entity(path, train_until=None)
    assert (entity.train.rows, entity.labels.sum(), entity.rate_hz) == (120, 10, None)
    np.save(tmp_path / "a.npy", values := np.random.default_rng(0).random((30, 12)))
    np.savetxt(tmp_path / "b.csv", values, delimiter=",")
    entity = Files(train=str(tmp_path / "a.npy"), test=str(tmp_path / "b.csv")).read_entities(Path())[0]
    assert (
        entity.labels is None
        and np.array_equal(entity.train.values, values)
        and np.allclose(entity.test.values, values)
    )


def test_truncated_files_are_refused(clean, tmp_path):
    CLEAN.to_excel(book := tmp_path / "a.xlsx")
    for path in clean, book:
        path.write_bytes(path.read_bytes()[:-9])
        with pytest.raises(InputError, match="cut short"):
            read_entity(path)


def test_paths_outside_hydras_override_grammar_need_no_quotes(sweep, results, tmp_path):
    for name in "Kühler.csv", "export (1) it's.csv":
        (tmp_path / name).write_text(to_csv(CLEAN.drop(columns="label")))
    output = sweep(
        "dataset=files",
        f"dataset.train={tmp_path}/Kühler.csv",
        f"dataset.test={tmp_path}/export (1) it's.csv",
        "threshold=auto",
    )
    (cell,) = results.load_cells()
    assert "time: read as the time" in output and cell.missing["fc1"] == "no labels in files"
    assert np.isfinite(cell.per_entity["threshold"][0])


def test_intervals_come_from_a_file_whose_dates_share_one_format(clean, tmp_path):
    (path := tmp_path / "events.csv").write_text(
        "start;end\n12/03/2024 23:50;12/03/2024 23:59\n13/03/2024 01:00;13/03/2024\n"
    )
    labels = read_entity(clean, train_until=100, events=str(path)).labels
    assert np.flatnonzero(labels).tolist() == [*range(10, 20), *range(80, 200)]


def test_the_schema_and_time_range_pass_through_the_parse_cache(clean):
    for _ in range(2):
        (entity,), _ = load(Files(path=str(clean), train_until=200), Path())
        assert TableSchema.model_validate(entity.schema).time_columns == ("time",)
        assert entity.time_range == ("2024-03-12 22:00:00", "2024-03-13 01:19:00")
