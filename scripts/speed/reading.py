"""Time the table reader beside pandas.read_csv on simulated CSV: python scripts/speed/reading.py [GIGABYTES]."""

import argparse
import io
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.csv import CSVWriter

from benchmark.datasets.files import Files
from benchmark.datasets.loading import load
from benchmark.readers.delimited import parse_plain_block
from benchmark.readers.headers import Layout
from benchmark.readers.schema import TableSchema
from benchmark.readers.stream import StreamReader

BLOCK_ROWS = 20_000
STREAM_BYTES = 20_000_000
PIPE_BYTES = 2**16


class Pipe(io.BytesIO):
    """Returns as much at a time as a full pipe does."""

    def read1(self, size: int | None = -1) -> bytes:
        return super().read1(PIPE_BYTES)


def write_csv(path: Path, gigabytes: float, channel_count: int) -> int:
    """Write one row a second with four decimals, and return the number of rows."""
    values = np.random.default_rng(0).normal(50, 5, (channel_count, BLOCK_ROWS)).round(4)
    columns, row_count = {f"s{index}": column for index, column in enumerate(values)}, 0
    schema = pa.schema({"time": pa.timestamp("s"), **dict.fromkeys(columns, pa.float64())})
    with path.open("wb") as file, CSVWriter(file, schema) as writer:
        while file.tell() < gigabytes * 1e9:
            writer.write(pa.table({"time": 1_700_000_000 + row_count + np.arange(BLOCK_ROWS), **columns}, schema))
            row_count += BLOCK_ROWS
    return row_count


def read_with_pandas(path: Path) -> None:
    pd.read_csv(path, parse_dates=["time"], index_col="time").to_numpy()


def read_entity(path: Path) -> None:
    Files(path=str(path), train_until=0.5).read_entities(path.parent)


def load_and_cache(path: Path) -> None:
    load(Files(path=str(path), train_until=0.5), path.parent)


READERS = {
    "pandas.read_csv, to times and an array": read_with_pandas,
    "pandas.read_csv, with times left as text": pd.read_csv,
    "Files.read_entities": read_entity,
    "load: Files.read_entities, fingerprint and cache": load_and_cache,
}


def measure_reader(name: str, path: Path) -> tuple[float, float, float]:
    """Return the wall-clock seconds, the CPU seconds and the process's peak memory in GB."""
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    READERS[name](path)
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return time.perf_counter() - wall_start, time.process_time() - cpu_start, peak_gb


def measure_stream(path: Path, channel_count: int) -> float:
    """Return the rows that a stream yields for each CPU second."""
    with path.open("rb") as file:
        pipe = Pipe(file.read(STREAM_BYTES) + file.readline())
    reader = StreamReader(TableSchema(channels=tuple(f"s{index}" for index in range(channel_count)), step_s=1))
    start = time.process_time()
    return sum(len(chunk.values) for chunk in reader.read_chunks(pipe)) / (time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gigabytes", nargs="?", type=float, default=2, help="the file's size (default: 2)")
    parser.add_argument("--channels", type=int, default=51, help="the number of sensors (default: 51)")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.environ["XDG_CACHE_HOME"] = directory
        path = Path(directory, "export.csv")
        array_gb = write_csv(path, arguments.gigabytes, arguments.channels) * arguments.channels * 8 / 1e9
        # The parser is compiled once for each installation, which is not part of the time.
        parse_plain_block(
            bytearray(b"a,1\n"), range(1), Layout(("a", "b"), None, [], 0, None), "", np.array([True, False])
        )
        print(f"{path.stat().st_size / 1e9:.2f} GB of CSV, {arguments.channels} sensors, a {array_gb:.2f} GB array\n")
        print("| | s | time relative to the first row | CPU s | peak GB |\n|---|---|---|---|---|")
        baseline_s = None
        for name in READERS:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                wall_s, cpu_s, peak_gb = pool.submit(measure_reader, name, path).result()
            baseline_s = baseline_s or wall_s
            print(f"| {name} | {wall_s:.1f} | {wall_s / baseline_s:.2f} | {cpu_s:.1f} | {peak_gb:.2f} |", flush=True)
        print(f"\nA stream yields {measure_stream(path, arguments.channels):,.0f} rows a second.")


if __name__ == "__main__":
    main()
