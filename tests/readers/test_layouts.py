import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest

from benchmark import Entity
from benchmark.core.exceptions import InputError
from benchmark.readers import delimited, sources, tables
from benchmark.readers.chunks import read_file_chunks
from tests.readers.exports import (
    get_schema,
    make_frame,
    read_both_ways,
    read_entities,
    read_entity,
    summarize_chunks,
    to_csv,
    to_lists,
    to_long,
    write_file,
)

FRAME = make_frame()
CHANNELS = ["Flow", "Pressure", "Temp"]


def format_toa5(frame):
    header = '"TOA5","rig","CR1000","1","Std.1","CPU:x.CR1"\n"TIMESTAMP","RECORD","Flow","Pressure","Temp"\n'
    subheaders = '"TS","RN","Litres/Second","Bars","Deg C"\n"","","Avg","Avg","Avg"\n'
    numbered = frame.assign(RECORD=range(len(frame)))[["Time", "RECORD", *CHANNELS]]
    return header + subheaders + to_csv(numbered, header=False, na_rep="NAN")


def format_influx(frame):
    rows = to_long(frame).rename(columns={"Time": "_time", "Tag": "_field", "Value": "_value"})
    rows = rows.assign(**{"": "", "result": "", "table": pd.factorize(rows["_field"])[0], "_measurement": "rig"})
    rows = rows.assign(_start="2020-01-01T00:00:00", _stop="2030-01-01T00:00:00")
    columns = ["", "result", "table", "_start", "_stop", "_time", "_value", "_field", "_measurement"]
    return "#group,false,false,true,true,false,false,true,true\n#default,_result,,,,,,,\n" + to_csv(rows[columns])


def format_dates(time_format):
    return lambda frame: to_csv(frame, date_format=time_format)


def split_time(frame, date_format, clock_format):
    return frame.assign(Date=frame.Time.dt.strftime(date_format), Time=frame.Time.dt.strftime(clock_format))


LAYOUTS = {
    "plain": to_csv,
    "semicolons and decimal commas": lambda frame: to_csv(frame, sep=";", decimal=",", lineterminator="\r\n"),
    "quoted decimal commas": lambda frame: to_csv(frame, decimal=",", quoting=1),
    "tabs and a byte-order mark": lambda frame: "\ufeff" + to_csv(frame, sep="\t", lineterminator="\r"),
    "title and units": lambda frame: (
        "Plant export\nFrom:,2024-03-12\n\n" + to_csv(frame).replace("\n", "\n,l/s,bar,°C\n", 1)
    ),
    "group names": lambda frame: "General,Pump,Pump,Pump\n" + to_csv(frame),
    "reversed columns": lambda frame: to_csv(frame.iloc[:, ::-1]),
    "trailing separators": lambda frame: to_csv(frame).replace("\n", ",,\n"),
    "row names without a header cell": lambda frame: frame.to_csv(index_label=False),
    "row names, saved again": lambda frame: frame.to_csv(index_label=False).replace("\n", ",\n", 1),
    "multi-line comments": lambda frame: to_csv(frame.assign(Comment=np.where(frame.index % 7, "", 'valve 2,\n"ok"'))),
    "semicolons in comments": lambda frame: to_csv(frame.assign(Comment="checked; ok")),
    "start and end": lambda frame: to_csv(
        frame.assign(End=frame.Time + pd.Timedelta("5min")).rename(columns={"Time": "Start"})
    ),
    "totals": lambda frame: to_csv(frame) + "Total,2400.5,180.1,1200.7\n",
    "toa5": format_toa5,
    "long": lambda frame: to_csv(to_long(frame)),
    "long with units and quality": lambda frame: to_csv(
        to_long(frame).dropna().assign(Unit=lambda rows: rows.Tag.str[0] + "u", Quality="Good")
    ),
    "influx": format_influx,
    "day first": format_dates("%d/%m/%Y %H:%M"),
    "month first": format_dates("%m/%d/%y %I:%M:%S %p"),
    "spaces": format_dates("%d %m %Y %H:%M"),
    "two-digit year first": format_dates("%y-%m-%d %H:%M"),
    "month name": format_dates("%a, %d %b %Y %H:%M:%S"),
    "all digits": format_dates("%Y%m%d%H%M%S"),
    "all digits, day first": format_dates("%d%m%Y%H%M"),
    "clock with dots": lambda frame: to_csv(split_time(frame, "%d/%m/%Y", "%H.%M.%S"), sep=";"),
    "minutes with a dot": lambda frame: to_csv(split_time(frame, "%d.%m.%Y", "%H.%M")),
    "date and clock of digits": lambda frame: to_csv(split_time(frame, "%Y%m%d", "%H%M").astype({"Time": int})),
    "calendar fields": lambda frame: to_csv(
        frame[CHANNELS].assign(
            **{name: getattr(frame.Time.dt, name) for name in ("year", "month", "day", "hour", "minute")}
        )
    ),
    "epoch": lambda frame: to_csv(frame.assign(Time=frame.Time.dt.as_unit("ms").astype(int))),
    "excel serial": lambda frame: to_csv(
        frame.assign(Time=((frame.Time - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")).round(6))
    ),
}


@pytest.mark.parametrize(("seed", "layout"), list(enumerate(LAYOUTS)))
def test_file_stream_and_frame_give_the_same_entity(seed, layout, tmp_path):
    rng = np.random.default_rng(seed)
    start = pd.Timestamp(2024, rng.integers(1, 13), rng.integers(1, 28), 20)
    frame = make_frame(80, start, f"{rng.choice([10, 20, 30])}min", seed)
    pause = rng.integers(40, 60)
    frame = frame.drop([5, *range(pause, pause + 12)]).reset_index(drop=True)
    frame.loc[rng.integers(1, 60, 3), "Pressure"] = np.nan
    path = write_file(tmp_path, LAYOUTS[layout](frame))

    from_file, from_frame = read_entity(path), Entity.of(frame)
    values, bounds = to_lists(frame[CHANNELS].to_numpy()), [0, pause - 1, len(frame)]
    for entity in from_file, from_frame:
        assert list(entity.channels) == CHANNELS and to_lists(entity.train.values) == values
        assert entity.train.bounds.tolist() == bounds and entity.rate_hz == 1 / (frame.Time[1] - start).seconds
        assert entity.time_range == (str(start), str(frame.Time.iloc[-1]))
    summary = read_both_ways(path, get_schema(from_file), size=int(rng.integers(300, 900)))
    assert summary == {None: (values, list(map(str, frame.Time)), bounds[:-1])}


def pack_zip(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        lines = content.splitlines(True)
        archive.writestr("day 2.csv", b"".join([lines[0], *lines[30:]]))
        archive.writestr("day 1.csv", b"".join(lines[:30]))
        archive.writestr("__MACOSX/._day 1.csv", b"\0")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("suffix", "compress"), [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress), ("zip", pack_zip)]
)
def test_compressed_files_are_read_and_truncated_ones_refused(suffix, compress, tmp_path):
    path = write_file(tmp_path, compress(to_csv(FRAME).encode()), f"export.csv.{suffix}")
    assert np.array_equal(read_entity(tmp_path).train.values, FRAME[CHANNELS])
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="cut short"):
        read_entity(path)


def test_headerless_data_is_matched_by_position(tmp_path):
    headerless = write_file(tmp_path, to_csv(FRAME, header=False), "headerless.csv")
    for path in headerless, write_file(tmp_path, to_csv(FRAME)):
        assert read_both_ways(headerless, get_schema(read_entity(path)))[None][0] == FRAME[CHANNELS].values.tolist()


def test_quoted_newlines_in_the_header_and_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARS", 500)
    frame = FRAME.rename(columns={"Temp": "Temp\n[C]", "Flow": "Flow\n[l/s]"}).assign(Log="first line\nsecond, line")
    entity = read_entity(path := write_file(tmp_path, to_csv(frame)))
    assert entity.channels == ("Flow [l/s]", "Pressure", "Temp [C]")
    assert np.array_equal(entity.train.values, FRAME[CHANNELS])
    assert read_both_ways(path, get_schema(entity))[None][0] == FRAME[CHANNELS].values.tolist()


def test_omitted_trailing_cells_are_missing_and_unquoted_decimal_commas_are_refused(tmp_path):
    frame = FRAME.assign(Temp=FRAME.Temp.mask(FRAME.index.isin(range(10, 30))))
    entity = read_entity(write_file(tmp_path, to_csv(frame).replace(",\n", "\n")))
    assert to_lists(entity.train.values) == to_lists(frame[CHANNELS].to_numpy())
    with pytest.raises(InputError, match="the header has 4 columns, and the rows below it 7"):
        read_entity(write_file(tmp_path, to_csv(FRAME).replace(".", ",")))
    single_column = read_entity(write_file(tmp_path, to_csv(FRAME[["Flow"]]).replace(".", ",")))
    assert np.array_equal(single_column.train.values, FRAME[["Flow"]])


def test_totals_without_a_time_column_are_dropped(tmp_path):
    entity = read_entity(write_file(tmp_path, to_csv(FRAME[CHANNELS]) + "Sum,180.1,1200.7\n"))
    assert np.array_equal(entity.train.values, FRAME[CHANNELS]) and "summary rows skipped: 1" in entity.notes[2]


def test_a_hidden_sheet_is_skipped(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "export.xlsx") as book:
        make_frame(seed=1).to_excel(book, sheet_name="Old", index=False)
        pd.concat([FRAME, pd.DataFrame([{"Time": "Total", "Flow": 1}])]).to_excel(book, sheet_name="Data", index=False)
        book.sheets["Old"].sheet_state = "hidden"
    entity = read_entity(path)
    assert np.array_equal(entity.train.values, FRAME[CHANNELS]) and entity.rate_hz == 1 / 600


MACHINES = pd.concat([FRAME.assign(Machine="A"), make_frame(seed=1).assign(Machine="B")])
INTERLEAVED = MACHINES.sort_values("Time", kind="stable")


@pytest.mark.parametrize(
    ("table", "settings", "names"),
    [
        (MACHINES, {}, "AB"),
        (INTERLEAVED.rename(columns={"Machine": "Rig"}), {}, "AB"),
        (INTERLEAVED.assign(Machine=[1, 2] * 60), {}, "12"),
        (INTERLEAVED.assign(Machine=["01", "02"] * 60), {"entity_column": "machine"}, ["01", "02"]),
        (INTERLEAVED.assign(Time=INTERLEAVED.Time + pd.to_timedelta([0, 7] * 60, "s")), {}, "AB"),
        (INTERLEAVED.melt(["Time", "Machine"]).sort_values("Time", kind="stable"), {}, "AB"),
    ],
    ids=["stacked", "any name", "numbered", "named in the settings", "own times", "with tags"],
)
def test_each_machine_becomes_an_entity(table, settings, names, tmp_path):
    entities = read_entities(path := write_file(tmp_path, to_csv(table)), **settings)
    expected = {name: make_frame(seed=seed)[CHANNELS].values.tolist() for seed, name in enumerate(names)}
    assert {entity.name: entity.train.values.tolist() for entity in entities} == expected
    summaries = read_both_ways(path, get_schema(entities[0]), size=2000)
    assert {name: values for name, (values, _, starts) in summaries.items() if starts == [0]} == expected


def test_parquet_indexed_by_machine_and_time_keeps_both(tmp_path):
    MACHINES.set_index(["Machine", "Time"]).to_parquet(path := tmp_path / "export.parquet")
    entities = read_entities(path)
    assert [(entity.name, entity.rate_hz) for entity in entities] == [("A", 1 / 600), ("B", 1 / 600)]


def test_machines_are_never_interleaved_for_a_single_machine_detector(tmp_path):
    schema = get_schema(read_entity(write_file(tmp_path, to_csv(FRAME))))
    path = write_file(tmp_path, to_csv(INTERLEAVED))
    with pytest.raises(InputError, match="set entity_column"):
        list(read_file_chunks(path, schema))
    assert list(read_both_ways(path, schema.with_settings(entity_column="machine"))) == ["A", "B"]


def test_a_text_column_beside_coarse_times_is_no_key(tmp_path):
    frame = FRAME.assign(Time=FRAME.Time.dt.floor("30min"), Mode=np.repeat(["Auto", "Manual"] * 3, 10))
    entity = read_entity(path := write_file(tmp_path, to_csv(frame)))
    assert entity.rate_hz == 1 / 600 and entity.train.bounds.tolist() == [0, 60]
    assert read_both_ways(path, get_schema(entity))[None][2] == [0]


def test_tags_in_blocks_or_in_separate_files_are_pivoted(tmp_path):
    rows = to_long(FRAME.assign(anomaly=0)).sort_values("Tag", kind="stable")
    (directory := tmp_path / "tags").mkdir()
    for tag, group in rows.groupby("Tag"):
        write_file(directory, to_csv(group), f"{tag}.csv")
    for path in write_file(tmp_path, to_csv(rows)), directory:
        entity = read_entity(path)
        assert np.array_equal(entity.train.values, FRAME[CHANNELS]) and "anomaly: read as the label" in entity.notes
    wide = write_file(tmp_path, to_csv(FRAME))
    assert read_both_ways(wide, get_schema(entity))[None][0] == FRAME[CHANNELS].values.tolist()


def test_tags_with_their_own_times_are_rounded_to_one_grid(tmp_path):
    rows = to_long(FRAME).assign(Quality="Good").reset_index(drop=True)
    rows["Time"] += pd.to_timedelta(np.random.default_rng(0).integers(-4000, 4000, len(rows)), "ms")
    rows.loc[4, ["Value", "Quality"]] = 0, "Bad_CommFailure"
    entity = read_entity(path := write_file(tmp_path, to_csv(rows.sort_values("Time"))))
    expected = FRAME[CHANNELS].values.tolist()
    expected[1][1] = None
    assert to_lists(entity.train.values) == expected and entity.rate_hz == 1 / 600
    assert read_both_ways(path, get_schema(entity))[None][0] == expected


def test_the_size_limit_follows_the_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "CGROUP_MEMORY_LIMIT", write_file(tmp_path, "2000", "memory.max"))
    with pytest.raises(InputError, match=r"larger than the limit of 8e-07 GB"):
        read_entity(write_file(tmp_path, to_csv(FRAME)))


def test_the_compiled_parser_matches_float_or_declines(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    numbers = (rng.normal(size=6000) * 10.0 ** rng.integers(-3, 7, 6000)).tolist()
    cells = [
        template.format(number) for number, template in zip(numbers, ["{!r}", "{:.3f}", "{:.9E}", "{:.0f}"] * 1500)
    ]
    special = [
        "",
        "-0",
        ".5",
        "5.",
        "1e400",
        "9007199254740993",
        "4503599627370497.5",
        "1" * 25,
        "nan",
        " 1",
        "+1",
        "1e-30",
    ]
    cells[1000::400] = [*special, "0.000000000000000000001"]
    frame = make_frame(2000).assign(**dict(zip(CHANNELS, np.reshape(cells, (-1, 3)).T)))
    path = write_file(
        tmp_path, to_csv(frame).replace("2024-03-15 00:00:00", '"2024-03-15 00:00:00"').replace("\n", "\r\n", 1500)
    )
    blocks = []
    monkeypatch.setattr(delimited, "BLOCK_CHARS", 4000)
    monkeypatch.setattr(tables, "MIN_KERNEL_BYTES", 0)
    monkeypatch.setattr(
        tables, "parse_plain_block", lambda *args: blocks.append(table := delimited.parse_plain_block(*args)) or table
    )
    entity = read_entity(path, mask_outliers=False)
    assert entity.train.values.tobytes() == np.array([float(cell or "nan") for cell in cells]).tobytes()
    assert len(blocks) / 2 < sum(block is not None for block in blocks) < len(blocks)
    assert summarize_chunks(read_file_chunks(path, get_schema(entity)))[None][1] == list(map(str, frame.Time))
