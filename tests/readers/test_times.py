import numpy as np
import pandas as pd
import pytest

from benchmark.core.exceptions import InputError
from benchmark.core.time_parsing import TimeColumn, choose_time_format
from tests.readers.exports import get_schema, make_frame, read_both_ways, read_entity, to_csv, write_file


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-03-14 12:00:00 GMT+1", "2024-03-14 12:00:00+01:00"),
        ("2024-03-14 12:00:00 UTC-03:30", "2024-03-14 12:00:00-03:30"),
        ("2024-07-14 12:00:00 CEST", "2024-07-14 12:00:00+02:00"),
        ("2024-07-14 12:00 America/New_York", "2024-07-14 12:00:00-04:00"),
        ("2024-03-14T12:00:00.123456789Z", "2024-03-14 12:00:00.123456+00:00"),
        ("20240314T120005+0530", "2024-03-14 12:00:05+05:30"),
        ("Thu Mar 14 2024 12:00:00 GMT+0100 (Central European Time)", "2024-03-14 12:00:00+01:00"),
        ("14.03.24 12:00:00,5", "2024-03-14 12:00:00.500000"),
        ("3/14/2024 12:05 a.m.", "2024-03-14 00:05:00"),
        ("March 14th, 2024 1:05 PM", "2024-03-14 13:05:00"),
        ("14MAR2024:12:00:00", "2024-03-14 12:00:00"),
        ("14. Mär 2024 24:00", "2024-03-15 00:00:00"),
        ("2024年3月14日 12:00", "2024-03-14 12:00:00"),
        ("2024031412", "2024-03-14 12:00:00"),
        ("1710417600", "2024-03-14 12:00:00"),
    ],
)
def test_timestamp_spellings(text, expected):
    column = TimeColumn(pd.Series([text]))
    assert column.parse_times(choose_time_format([column])).format(0) == expected


@pytest.mark.parametrize(
    ("start", "step", "time_format", "setting"),
    [
        ("2024-02-08", "10min", "%d %m %Y %H:%M", {"dayfirst": True}),
        ("2024-02-08", "10min", "%m/%d/%Y %H:%M", {"dayfirst": False}),
        ("2024-02-08", "10min", "%d%m%Y%H%M", {"dayfirst": True}),
        ("2024-03-01", "1D", "%d/%m/%Y", {"dayfirst": True}),
        ("2024-03-14", "10min", "%y-%m-%d %H:%M", {"time_format": "ymd"}),
        ("2024-03-14", "10min", "%Y.%j %Hh%M", {"time_format": "%Y.%j %Hh%M"}),
    ],
)
def test_an_ambiguous_or_unknown_format_needs_a_setting(start, step, time_format, setting, tmp_path):
    frame = make_frame(12, start, step)
    path = write_file(tmp_path, to_csv(frame, date_format=time_format))
    with pytest.raises(InputError, match=rf"export.csv, row 2, column 'Time'.*dataset\.{next(iter(setting))}"):
        read_entity(path)
    assert read_entity(path, **setting).time_range == (str(frame.Time[0]), str(frame.Time[11]))


def test_settings_override_what_the_dates_suggest(tmp_path):
    path = write_file(tmp_path, to_csv(make_frame(12, "2024-02-08", "6h"), date_format="%m/%d/%Y %H:%M"))
    assert read_entity(path, dayfirst=True).time_range[0] == "2024-08-02 00:00:00"
    path = write_file(tmp_path, to_csv(make_frame(12, "2024-02-08")))
    assert read_entity(path, time_format="%Y-%d-%m %H:%M:%S").time_range[0] == "2024-08-02 00:00:00"


def test_later_data_uses_the_saved_date_order(tmp_path):
    def write_day(start):
        return write_file(tmp_path, to_csv(make_frame(12, start), date_format="%d/%m/%Y %H:%M"))

    schema = get_schema(read_entity(write_day("2024-03-14")))
    assert read_both_ways(write_day("2024-04-02"), schema)[None][1][0] == "2024-04-02 00:00:00"
    assert read_both_ways(write_day("2024-04-04 23:00"), schema, size=90)[None][1][-1] == "2024-04-05 00:50:00"


@pytest.mark.parametrize("step", ["10min", "1h"])
@pytest.mark.parametrize(
    ("time_format", "settings"),
    [
        ("%Y-%m-%dT%H:%M:%S%z", {}),
        ("%d.%m.%Y %H:%M %Z", {}),
        ("%Y-%m-%d %H:%M", {"timezone": "Europe/Berlin"}),
        ("%Hh%M %Y/%j%z", {"time_format": "%Hh%M %Y/%j%z"}),
    ],
)
def test_the_end_of_daylight_saving_time_keeps_one_sequence(step, time_format, settings, tmp_path):
    frame = make_frame(24, pd.Timestamp("2024-10-27 00:00", tz="Europe/Berlin"), step)
    path = write_file(tmp_path, to_csv(frame, date_format=time_format))
    entity = read_entity(path, **settings)
    assert entity.train.bounds.tolist() == [0, 24]
    assert read_both_ways(path, get_schema(entity), size=150)[None][1:] == (list(map(str, frame.Time)), [0])


def test_an_ambiguous_zone_name_needs_the_timezone(tmp_path):
    path = write_file(tmp_path, to_csv(make_frame(), date_format="%Y-%m-%d %H:%M CST"))
    with pytest.raises(InputError, match=r"zone CST; set dataset\.timezone"):
        read_entity(path)
    assert read_entity(path, timezone="Asia/Shanghai").time_range[0] == "2024-03-12 22:00:00+08:00"


def test_a_typed_time_without_a_zone_is_wall_clock_time(tmp_path):
    path = write_file(tmp_path, to_csv(make_frame(), date_format="%Y-%m-%dT%H:%M+02:00"))
    assert read_entity(path, train_until="2024-03-12T23:00").train.rows == 6
    assert read_entity(path, train_until="2024-03-12T23:00Z").train.rows == 18


def test_a_clock_without_a_date_passes_midnight(tmp_path):
    path = write_file(tmp_path, to_csv(make_frame(200), date_format="%H:%M:%S"))
    _, times, starts = read_both_ways(path, get_schema(read_entity(path)), size=2000)[None]
    assert starts == [0] and times[-1] == "1970-01-03 07:10:00"


@pytest.mark.parametrize("time_format", ["%y%m%d%H%M", "%d%m%y%H%M"])
def test_ten_digits_that_are_all_dates_are_no_unix_times(time_format, tmp_path):
    entity = read_entity(write_file(tmp_path, to_csv(make_frame(200), date_format=time_format)))
    assert entity.time_range == ("2024-03-12 22:00:00", "2024-03-14 07:10:00")


def test_elapsed_time_takes_its_unit_from_the_name(tmp_path):
    frame = make_frame().assign(Time=np.arange(60) * 20).rename(columns={"Time": "Time (ms)"})
    assert read_entity(write_file(tmp_path, to_csv(frame))).rate_hz == 50


@pytest.mark.parametrize("setting", ["time_format", "timezone", "encoding", "decimal", "resample"])
def test_an_invalid_setting_is_named(setting, tmp_path):
    with pytest.raises(InputError, match=f"{setting}.*'nonsense'"):
        read_entity(write_file(tmp_path, to_csv(make_frame())), **{setting: "nonsense"})
