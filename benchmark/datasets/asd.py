"""The Application Server Dataset (Li et al. 2021, MIT)."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmark.core.entity import Entity
from benchmark.core.sequences import Sequences, find_runs
from benchmark.datasets.array_pickles import load_array_pickle
from benchmark.datasets.base import Dataset, DatasetStatistics, Downloads
from benchmark.datasets.download import list_checksummed_downloads

COMMIT = "8c85d511c1f070669ba8c5cf097b8fa4a202d15b"
SERVERS = [f"omi-{number}" for number in range(1, 13)]


@dataclass(frozen=True, kw_only=True)
class Asd(Dataset):
    """Twelve servers with 19 metrics each, sampled every 5 minutes. Servers without a training file are skipped."""

    directory_name = "asd"
    origin = "It is the `data` directory of https://github.com/zhhlee/InterFusion."
    expected_statistics = DatasetStatistics(12, 19, 102_331, 51_840, 2392, 76)

    def list_downloads(self) -> Downloads:
        base_url = f"https://raw.githubusercontent.com/zhhlee/InterFusion/{COMMIT}/data"
        return list_checksummed_downloads(base_url, self.directory_name)

    def list_files(self, root: Path) -> list[Path]:
        return [path for server in _list_present_servers(root) or SERVERS for path in _list_server_files(root, server)]

    def read_entities(self, root: Path) -> list[Entity]:
        return [_read_server(root, server) for server in _list_present_servers(root)]


def _list_server_files(root: Path, server: str) -> list[Path]:
    array_paths = [root / "processed" / f"{server}_{split}.pkl" for split in ("train", "test", "test_label")]
    return [*array_paths, root / "interpretation_label" / f"{server}.txt"]


def _list_present_servers(root: Path) -> list[str]:
    return [server for server in SERVERS if _list_server_files(root, server)[0].exists()]


def _read_server(root: Path, server: str) -> Entity:
    *array_paths, causes_path = _list_server_files(root, server)
    train, test, labels = (Sequences.from_arrays([np.asarray(load_array_pickle(path), float)]) for path in array_paths)
    is_anomalous = labels.with_values(labels.values == 1)
    causes, unmatched_causes = _match_causes(causes_path.read_text(), *find_runs(is_anomalous))
    return Entity(
        server,
        tuple(f"metric {index + 1}" for index in range(train.values.shape[1])),
        train,
        test,
        is_anomalous.values,
        causes,
        rate_hz=1 / 300,
        continues_training=True,
        unmatched_causes=unmatched_causes,
    )


def _match_causes(
    text: str, event_starts: np.ndarray, event_stops: np.ndarray
) -> tuple[dict[int, tuple[int, ...]], tuple[str, ...]]:
    """Return each event's channel indices by its first row, and the lines of `text` that overlap no event.

    A line is "first-last:1,9,10", with inclusive 0-based rows and 1-based channels. An event gets the union of the
    lines that overlap it.
    """
    causes: dict[int, tuple[int, ...]] = {}
    unmatched_causes = []
    for first_row, last_row, channel_list in re.findall(r"(\d+)-(\d+):([\d,]+)", text):
        channel_indices = {int(channel) - 1 for channel in channel_list.split(",")}
        overlapping_starts = event_starts[(event_starts <= int(last_row)) & (event_stops > int(first_row))].tolist()
        for start in overlapping_starts:
            causes[start] = tuple(sorted(channel_indices.union(causes.get(start, ()))))
        if not overlapping_starts:
            unmatched_causes.append(f"rows {first_row}-{last_row}")
    return causes, tuple(unmatched_causes)
