"""Write one table as sensor systems export it, and read it back in each of the three ways."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from benchmark.datasets.files import Files
from benchmark.readers.chunks import read_file_chunks
from benchmark.readers.schema import TableSchema
from benchmark.readers.stream import StreamReader


class Pipe(io.BytesIO):
    """A binary stream that returns `size` bytes at a time, so reads end in mid-line."""

    def __init__(self, content, size):
        super().__init__(content)
        self.size = size

    def read1(self, size=-1):
        return super().read1(self.size)


def make_frame(row_count=60, start="2024-03-12 22:00", step="10min", seed=0):
    values = np.random.default_rng(seed).normal([40, 3, 20], [2, 0.3, 1], (row_count, 3)).round(2)
    frame = pd.DataFrame(values, columns=["Flow", "Pressure", "Temp"])
    frame.insert(0, "Time", pd.date_range(start, periods=row_count, freq=step))
    return frame


def to_csv(frame, **options):
    return frame.to_csv(**{"index": False} | options)


def to_long(frame):
    return frame.melt("Time", var_name="Tag", value_name="Value").sort_values("Time", kind="stable")


def write_file(directory, content, name="export.csv"):
    (path := directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read_entities(path, **settings):
    return Files(train=str(path), **settings).read_entities(Path())


def read_entity(path, **settings):
    (entity,) = read_entities(path, **settings)
    return entity


def get_schema(entity):
    """Return the entity's schema after a round trip through JSON text, as a saved detector has it."""
    return TableSchema.model_validate_json(TableSchema.model_validate(entity.schema).model_dump_json())


def read_stream(content, schema, size=700):
    return list(
        StreamReader(schema).read_chunks(Pipe(content if isinstance(content, bytes) else content.encode(), size))
    )


def summarize_chunks(chunks):
    """Return each machine's values, with None for NaN, its time texts and its sequence starts."""
    summaries = {}
    for chunk in chunks:
        values, times, starts = summaries.setdefault(chunk.entity, ([], [], []))
        assert chunk.first_row == len(values)
        starts += [chunk.first_row] if chunk.starts_sequence else []
        values += to_lists(chunk.values)
        times += map(chunk.format_time, range(len(chunk.values)))
    return summaries


def to_lists(values):
    return np.where(np.isnan(values), None, values).tolist()


def read_both_ways(path, schema, size=700):
    """Return the summary of the chunks of `path`, after asserting that a stream gives the same."""
    from_file = summarize_chunks(read_file_chunks(path, schema))
    assert summarize_chunks(read_stream(path.read_bytes(), schema, size)) == from_file
    return from_file
