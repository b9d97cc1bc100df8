"""Download the files of public datasets."""

__lazy_modules__ = ["pooch", "requests"]

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from pathlib import Path

import pooch
import requests
from filelock import FileLock
from rich.console import Console
from rich.progress import track

from benchmark.core.exceptions import DownloadError, MissingDataError
from benchmark.datasets.base import Dataset, Downloads
from benchmark.storage.files import write_atomically

RETRY_DELAYS_S = 1, 2, 4, 8, 16, 32
MAX_RETRY_AFTER_S = 120
TRANSIENT_STATUS_CODES = 408, 429, 500, 502, 503, 504


def is_offline() -> bool:
    """Return whether the environment variable BENCHMARK_OFFLINE disables downloads."""
    return os.environ.get("BENCHMARK_OFFLINE", "").lower() not in ("", "0", "false")


def load_checksums(directory_name: str) -> dict[str, str]:
    """Return the SHA-256 of each file by its relative path, from `checksums/<directory_name>.txt`."""
    lines = (Path(__file__).with_name("checksums") / f"{directory_name}.txt").read_text().splitlines()
    return dict(line.split() for line in lines)


def list_checksummed_downloads(base_url: str, directory_name: str) -> Downloads:
    """Return a download from `base_url` for each file in `checksums/<directory_name>.txt`."""
    return {name: (f"{base_url}/{name}", checksum) for name, checksum in load_checksums(directory_name).items()}


def download_dataset(dataset: Dataset, root: Path) -> None:
    """Download the files missing from `root`. They are staged first, so a failure leaves no partial dataset.

    Raises MissingDataError if the dataset is permanently unavailable, and DownloadError for any other failure.
    """
    if not (sources := dataset.list_downloads()):
        raise MissingDataError("The dataset has no automatic download.")
    if is_offline():
        raise MissingDataError("BENCHMARK_OFFLINE disables downloads.")
    pooch.get_logger().setLevel("WARNING")
    mirror, staging = os.environ.get("BENCHMARK_MIRROR"), root.with_name(f".benchmark-download-{root.name}")
    cancelled = threading.Event()

    def stage_file(name: str) -> None:
        url, checksum = sources[name]
        if not (staging / name).exists():  # otherwise an earlier attempt fetched and verified it
            url = f"{mirror.rstrip('/')}/{dataset.directory_name}/{name}" if mirror else url
            _fetch_with_retries(url, checksum, staging / name, cancelled)

    try:
        root.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(staging.with_name(f"{staging.name}.lock")), ThreadPoolExecutor(4) as pool:
            names = [name for name in sources if not (root / name).exists()]
            try:
                for _ in track(
                    pool.map(stage_file, names), f"Downloading {root.name}", len(names), console=Console(stderr=True)
                ):
                    pass
            finally:
                cancelled.set()
            _move_files(names, staging, root)
    except (OSError, ValueError) as error:
        if _get_status_code(error) in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
            raise MissingDataError(f"The download failed: {error}") from error
        raise DownloadError(
            f"cannot download {root.name}: {error}. Run the command again to resume, or put the files in {root}. "
            "With BENCHMARK_OFFLINE=1, skip_missing=true skips the dataset."
        ) from error


def _fetch_with_retries(url: str, checksum: str | None, path: Path, cancelled: threading.Event) -> None:
    """Retry a network error or a transient HTTP status with exponential backoff, or after its Retry-After seconds."""
    for delay_s in (*RETRY_DELAYS_S, None):
        try:
            with write_atomically(path) as temporary_path:
                pooch.retrieve(url, checksum, temporary_path.name, temporary_path.parent)
            return
        except requests.RequestException as error:
            if delay_s is None or _get_status_code(error) not in (None, *TRANSIENT_STATUS_CODES):
                raise
            retry_after = "" if error.response is None else error.response.headers.get("Retry-After", "")
            if cancelled.wait(min(int(retry_after), MAX_RETRY_AFTER_S) if retry_after.isdecimal() else delay_s):
                raise


def _get_status_code(error: Exception) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _move_files(names: list[str], staging: Path, root: Path) -> None:
    if not root.exists():
        staging.rename(root)
        return
    for name in names:
        if not (root / name).exists():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(staging / name, root / name)
    shutil.rmtree(staging, ignore_errors=True)
