"""The files to read, compressed or not, and the memory that they may take."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import psutil
import pyarrow as pa

from benchmark.core.exceptions import InputError
from benchmark.core.names import normalize_name

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".parquet", ".npy", *WORKBOOK_SUFFIXES)
DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": partial(pa.input_stream, compression="gzip"),
    ".bz2": partial(pa.input_stream, compression="bz2"),
    ".zst": partial(pa.input_stream, compression="zstd"),
    ".xz": lzma.open,
}
DECOMPRESSION_ERRORS = (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, NotImplementedError)
CGROUP_MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")
MEMORY_SHARE = 0.4  # of the machine's memory, for the values; reading takes up to twice their size


@dataclass(frozen=True)
class Source:
    """One table's bytes: a file, or a member of a ZIP archive.

    Attributes:
        name: The path to show in messages.
        suffix: The lower-case suffix of the format, without that of the compression.
        size: The size in bytes; for a compressed file, a lower bound.
        open: Returns a binary file of the decompressed content.
    """

    name: str
    suffix: str
    size: int
    open: Callable[[], Any]


def to_list(value: Any) -> list[Any]:
    """Return a setting that is None, one value or a list of values as a list."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def get_natural_sort_key(name: str) -> list[Any]:
    """Return a key that sorts `s2` before `s10`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", normalize_name(name)))]


def list_files(paths: Any) -> list[Path]:
    """Return the files among `paths`, which is None, one path or a list, and the data files in its directories."""
    files = []
    for path in (Path(str(name)).expanduser() for name in to_list(paths)):
        children = [child for child in path.glob("*") if _is_data_file(child) and child.is_file()]
        if path.is_dir() and not children:
            raise InputError(f"{path} holds no file that ends in {', '.join(TABLE_SUFFIXES)}")
        files += sorted(children, key=lambda child: get_natural_sort_key(child.name)) or [path]
    return files


def list_sources(path: Path) -> list[Source]:
    """Return the tables in the file `path`: several for a ZIP archive, and otherwise one."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path} is missing")
    if suffix in DECOMPRESSORS:
        return [Source(str(path), _get_format_suffix(path), path.stat().st_size, partial(DECOMPRESSORS[suffix], path))]
    if suffix != ".zip":
        return [Source(str(path), suffix, path.stat().st_size, partial(path.open, "rb"))]
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if _is_table_file(PurePath(member.filename))]
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} cannot be read, and may be cut short: {error}") from error
    if not members:
        raise InputError(f"{path} holds no file that ends in {', '.join(TABLE_SUFFIXES)}")
    if any(member.flag_bits & 1 for member in members):
        raise InputError(f"{path} is encrypted; extract it first")
    return [
        Source(
            f"{path}/{member.filename}",
            PurePath(member.filename).suffix.lower(),
            member.file_size,
            partial(_open_member, path, member.filename),
        )
        for member in sorted(members, key=lambda member: get_natural_sort_key(member.filename))
    ]


def get_memory_limit() -> float:
    """Return how many bytes of values may be read: MEMORY_SHARE of the machine's or the container's memory."""
    total_bytes = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # outside a container the file is absent, or holds "max"
        total_bytes = min(total_bytes, int(CGROUP_MEMORY_LIMIT.read_text()))
    return MEMORY_SHARE * total_bytes


def require_memory(byte_count: float, source: object) -> None:
    """Raise InputError if reading `source` takes `byte_count` bytes, and that is above the limit."""
    if byte_count > (limit := get_memory_limit()):
        raise InputError(
            f"{source} needs about {byte_count / 1e9:.3g} GB, which is larger than the limit of {limit / 1e9:.3g} GB "
            f"({MEMORY_SHARE:.0%} of this machine's memory); read fewer rows, or drop columns with dataset.ignore"
        )


def _open_member(path: Path, name: str) -> Any:
    with zipfile.ZipFile(path) as archive:  # the member keeps the underlying file open
        return archive.open(name)


def _get_format_suffix(path: PurePath) -> str:
    return (path.with_suffix("") if path.suffix.lower() in DECOMPRESSORS else path).suffix.lower()


def _is_table_file(path: PurePath) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES and not path.name.startswith((".", "~"))


def _is_data_file(path: PurePath) -> bool:
    is_compressed = _get_format_suffix(path) in TABLE_SUFFIXES or path.suffix.lower() == ".zip"
    return is_compressed and not path.name.startswith((".", "~"))
