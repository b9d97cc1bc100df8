import numpy as np
import pandas as pd
import pytest

from benchmark.core.exceptions import InputError
from benchmark.readers.chunks import read_file_chunks
from benchmark.readers.schema import TableSchema
from benchmark.readers.stream import StreamReader
from tests.readers.exports import (
    Pipe,
    get_schema,
    make_frame,
    read_both_ways,
    read_entity,
    read_stream,
    summarize_chunks,
    to_csv,
    to_lists,
    to_long,
    write_file,
)

FRAME = make_frame()
LINES = to_csv(FRAME).splitlines(True)
VALUES = FRAME.iloc[:, 1:].values.tolist()
SCHEMA = TableSchema(channels=("Flow", "Pressure", "Temp"), step_s=600)
TIME = str(FRAME.Time[19])


@pytest.mark.parametrize(
    ("lines", "rows", "kind"),
    [
        ([f"{TIME},I/O Timeout,3,20\n"], [[None, 3, 20]], "unreadable cells"),
        ([f"{TIME},4x.1,3,20\n"], [[None, 3, 20]], "unreadable cells"),
        ([f"{TIME},42.\n"], [], "malformed lines"),
        ([f"{TIME},42.{LINES[20]}"], [], "malformed lines"),
        ([f'{TIME},"40,3,20\n'], [], "malformed lines"),
        ([f'{TIME},40,3,"20\n'], [], "malformed lines"),
        (["-13 01:10:00,40,3,20\n"], [], "rows without a valid time"),
        ([",40,3,20\n"], [], "rows without a valid time"),
        ([LINES[0], LINES[20]], [VALUES[19]], "repeated headers"),
        ([LINES[20], LINES[20]], [VALUES[19]], "repeated rows"),
        ([LINES[20], LINES[12]], [VALUES[19]], "repeated rows"),
    ],
)
def test_a_damaged_line_is_logged_and_counted_and_costs_no_other(lines, rows, kind, tmp_path, caplog):
    content, reader = "".join([*LINES[:20], *lines, *LINES[21:]]), StreamReader(SCHEMA)
    values, _, starts = summary = summarize_chunks(reader.read_chunks(Pipe(content.encode(), 300)))[None]
    assert (values, starts) == ([*VALUES[:19], *rows, *VALUES[20:]], [0])
    assert reader.problem_counts == {kind: 1} and kind in caplog.text
    assert summarize_chunks(read_file_chunks(write_file(tmp_path, content), SCHEMA))[None] == summary


def test_random_damage_never_ends_the_stream_or_changes_an_intact_row():
    rng = np.random.default_rng(0)
    for _ in range(15):
        lines = [line.encode() for line in LINES]
        damaged = rng.choice(np.arange(3, len(lines)), 6, replace=False)
        for index in damaged:
            start, stop = np.sort(rng.integers(len(lines[index]), size=2))
            noise = bytes(rng.choice(list(b'",;\0\xff\r\n-e9 '), rng.integers(4)).tolist())
            lines[index] = lines[index][:start] + noise + lines[index][stop:]
        values, times, _ = summarize_chunks(read_stream(b"".join(lines), SCHEMA, int(rng.integers(100, 900))))[None]
        intact = [row for row in range(len(FRAME)) if row + 1 not in damaged]
        assert all((str(FRAME.Time[row]), VALUES[row]) in zip(times, values) for row in intact)


def test_a_repeated_header_can_reorder_the_columns():
    content = to_csv(FRAME[:20]) + to_csv(FRAME[20:].iloc[:, ::-1])
    assert summarize_chunks(read_stream(content, SCHEMA))[None][0] == VALUES


@pytest.mark.parametrize("is_long", [False, True])
def test_a_row_is_yielded_before_the_next_is_read(is_long):
    class LinePipe(Pipe):
        def read1(self, size=-1):
            return self.readline()

    schema = SCHEMA.with_settings(tag_column="Tag") if is_long else SCHEMA
    pipe = LinePipe(to_csv(to_long(FRAME[:3]) if is_long else FRAME[:3]).encode(), 0)
    line_counts = [pipe.getvalue()[: pipe.tell()].count(b"\n") for _ in StreamReader(schema).read_chunks(pipe)]
    assert line_counts == ([4, 7, 10] if is_long else [2, 3, 4])


@pytest.mark.parametrize("is_long", [False, True])
def test_resampling_matches_the_file_across_gaps_and_missing_codes(is_long, tmp_path):
    frame = make_frame(300, step="1min").drop([*range(20, 33), *range(100, 180)])
    frame.loc[[3, 50], "Flow"] = -9999
    path = write_file(tmp_path, to_csv(to_long(frame) if is_long else frame))
    entity = read_entity(path, resample="5min")
    values, times, starts = read_both_ways(path, get_schema(entity), size=1500)[None]
    assert values == to_lists(entity.train.values) and starts == [0, 20] and values[4] == [None] * 3
    assert times[20] == "2024-03-13 01:00:00" and values[0][0] == pytest.approx(frame.Flow[[0, 1, 2, 4]].mean())


def test_a_step_back_starts_a_sequence(tmp_path):
    path = write_file(tmp_path, to_csv(pd.concat([FRAME, make_frame(10, FRAME.Time[55], seed=1)])))
    assert read_both_ways(path, SCHEMA)[None][2] == [0, 60]


def test_a_late_reading_of_a_tag_is_dropped():
    rows = to_long(FRAME).reset_index(drop=True)
    rows = rows.iloc[[0, 1, 3, 2, *range(4, len(rows))]]
    reader = StreamReader(SCHEMA.with_settings(tag_column="Tag"))
    values, _, starts = summarize_chunks(reader.read_chunks(Pipe(to_csv(rows).encode(), 900)))[None]
    assert (values, starts) == ([[*VALUES[0][:2], None], *VALUES[1:]], [0])
    assert reader.problem_counts == {"late readings": 1}


@pytest.mark.parametrize(("first_row", "starts"), [(0, []), (20, []), (40, [0])])
def test_resuming_skips_replayed_rows_and_continues_the_sequence(first_row, starts):
    reader = StreamReader(SCHEMA, {None: FRAME.Time[19].to_datetime64()})
    summary = summarize_chunks(reader.read_chunks(Pipe(to_csv(FRAME[first_row:]).encode(), 500)))[None]
    assert (summary[0], summary[2]) == (VALUES[max(first_row, 20) :], starts)


def test_another_rate_is_refused_at_the_start_and_counted_later(tmp_path):
    path = write_file(tmp_path, to_csv(faster := make_frame(start=FRAME.Time[59] + pd.Timedelta("1min"), step="1min")))
    for read in lambda: list(read_file_chunks(path, SCHEMA)), lambda: read_stream(path.read_bytes(), SCHEMA):
        with pytest.raises(InputError, match=r"every 600 s.*every 60 s; set resample=600s"):
            read()
    assert len(read_both_ways(path, SCHEMA.with_settings(resample="600s"))[None][0]) == 7
    reader = StreamReader(SCHEMA)
    assert (
        sum(len(chunk.values) for chunk in reader.read_chunks(Pipe(to_csv(pd.concat([FRAME, faster])).encode(), 2000)))
        == 120
    )
    assert reader.problem_counts == {"rows at another rate": 60}


@pytest.mark.parametrize("row_count", [1, 60])
def test_a_missing_channel_is_named(row_count):
    with pytest.raises(InputError, match="has no column 'Temp'"):
        read_stream(to_csv(FRAME[:row_count].drop(columns="Temp")), SCHEMA)


def test_the_saved_encoding_and_decimal_mark_are_reused(tmp_path):
    frame = FRAME.rename(columns={"Temp": "Kühler"})
    schema = get_schema(
        read_entity(write_file(tmp_path, to_csv(frame, sep=";", decimal=",").encode("utf-16")), encoding="utf-16")
    )
    path = write_file(tmp_path, f"Time;Flow;Kühler;Pressure\r\n{TIME};1,234;1.234;3\r\n".encode("utf-16"))
    assert read_both_ways(path, schema, size=7)[None][0] == [[1.234, 1234, 3]]
