"""List, download, check and simulate datasets, and manage the caches."""

__lazy_modules__ = [
    "benchmark.cli.settings",
    "benchmark.datasets.download",
    "benchmark.datasets.loading",
    "benchmark.datasets.path_files",
    "benchmark.pipeline.components",
    "benchmark.storage.cache",
    "benchmark.sweep.configuration",
    "pooch",
]

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from pooch import file_hash

from benchmark.cli.settings import split_words
from benchmark.core.exceptions import InputError, MissingDataError, require_one_of
from benchmark.datasets.download import download_dataset
from benchmark.datasets.loading import get_parse_cache, list_missing_files, summarize_dataset
from benchmark.datasets.path_files import write_campaign
from benchmark.pipeline.components import build_component
from benchmark.storage.cache import Cache
from benchmark.storage.catalog import CONFIG_DIRECTORY
from benchmark.sweep.configuration import compose_config, resolve_group

EPILOG = """actions:
  list       show which datasets are on disk
  download   fetch the named datasets, or all public ones
  check      compare datasets with their published sizes and checksums
  simulate   write a simulated PATH-like dataset to out=DIR, in PATH's file format
  cache      show the size of the caches
  prune      delete the least recently used entries until each cache fits in cache_gb

examples:
  benchmark data download msl smd data_dir=/data
  benchmark data check wadi dataset.release=A2
  benchmark data simulate path_sim_full out=/data/path_like
  benchmark data cache results_dir=results/runs
  benchmark data prune cache_gb=5"""


class DataCommand:
    def __init__(self, words: list[str]) -> None:
        names, settings = split_words(words)
        self.names = names + settings.pop("dataset", "").replace(",", " ").split()
        self.output_directory = settings.pop("out", None)
        self.overrides = [f"{key}={value}" for key, value in settings.items()]
        self.options = sorted(path.stem for path in (CONFIG_DIRECTORY / "dataset").glob("*.yaml"))
        for name in self.names:
            require_one_of("the dataset", name, *self.options)
        self.config = compose_config([override for override in self.overrides if not override.startswith("dataset.")])
        self.data_dir = Path(str(self.config.data_dir)).expanduser()

    def list_datasets(self) -> None:
        print(f"Datasets in {self.data_dir}")
        for name in self.names or self.options:
            dataset = self._build_dataset(name)
            if not dataset.directory_name:
                status = "simulated on first use" if dataset.simulated else "your own files"
            elif not list_missing_files(dataset, self.data_dir):
                status = "on disk"
            else:
                status = "downloads on first use" if dataset.list_downloads() else f"missing. {dataset.origin}"
            print(f"  {name:15} {status}")

    def download_datasets(self) -> None:
        for name, dataset in self._select_datasets().items():
            root, downloads = self.data_dir / dataset.directory_name, dataset.list_downloads()
            try:
                if not all((root / path).exists() for path in downloads) or (self.names and not downloads):
                    download_dataset(dataset, root)
            except MissingDataError as error:
                raise InputError(f"{name}: {error} {dataset.origin} Put it in {root}.") from error
            if downloads:
                print(f"{name} is in {root}")

    def check_datasets(self) -> None:
        problem_count = 0
        for name, dataset in self._select_datasets().items():
            if missing_paths := list_missing_files(dataset, self.data_dir):
                if self.names:
                    raise InputError(f"{missing_paths[0]} is missing. {dataset.origin}")
                print(f"{name}: not on disk")
                continue
            summary, root = summarize_dataset(dataset, self.data_dir), self.data_dir / dataset.directory_name
            checksums = {root / path: checksum for path, (_, checksum) in dataset.list_downloads().items() if checksum}
            changed = [path for path, checksum in checksums.items() if path.exists() and file_hash(path) != checksum]
            problems = [*summary.differences, *(f"{path} is not the published file" for path in changed)]
            counts = ", ".join(f"{value:,} {key.replace('_', ' ')}" for key, value in summary.statistics.items())
            print(f"{name}: {counts}", *problems, *summary.unmatched_causes, sep="\n  ")
            problem_count += len(problems)
        sys.exit(bool(problem_count))

    def simulate_dataset(self) -> None:
        name = self.names[0] if self.names else "path_sim"
        require_one_of("the dataset", name, *(option for option in self.options if option.startswith("path_sim")))
        directory = Path(self.output_directory).expanduser() if self.output_directory else self.data_dir / name
        if any(directory.glob("*.pkl")):
            raise InputError(f"{directory} already holds pickles; remove them, or choose another directory with out=")
        dataset = self._build_dataset(name)
        campaign = dataset.simulate_campaign()
        write_campaign(campaign, dataset.seed, directory)
        print(f"Simulated {len(campaign.normal)} nominal and {len(campaign.anomalous)} anomalous runs into {directory}")

    def show_caches(self) -> None:
        for title, cache in self._get_caches().items():
            sizes = [size for _, size in cache.list_entries()]
            print(f"{title}: {len(sizes)} files, {sum(sizes) / 1e9:.2f} GB, in {cache.directory}")

    def prune_caches(self) -> None:
        for cache in self._get_caches().values():
            replace(cache, limit_gb=self.config.cache_gb).prune()
        self.show_caches()

    def _build_dataset(self, name: str) -> Any:
        return build_component(resolve_group(compose_config([f"dataset={name}", *self.overrides]), "dataset"))

    def _select_datasets(self) -> dict[str, Any]:
        """Return the named datasets, or else all published ones."""
        datasets = {name: self._build_dataset(name) for name in self.names or self.options}
        return {name: dataset for name, dataset in datasets.items() if dataset.directory_name or self.names}

    def _get_caches(self) -> dict[str, Any]:
        return {"Fits": Cache(Path(str(self.config.cache_dir)).expanduser()), "Parsed datasets": get_parse_cache()}


ACTIONS = {
    "list": DataCommand.list_datasets,
    "download": DataCommand.download_datasets,
    "check": DataCommand.check_datasets,
    "simulate": DataCommand.simulate_dataset,
    "cache": DataCommand.show_caches,
    "prune": DataCommand.prune_caches,
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=ACTIONS, nargs="?", default="list")
    parser.add_argument("words", nargs="*", metavar="DATASET | KEY=VALUE", help="datasets, and settings as in a sweep")


def run_command(arguments: Namespace) -> None:
    ACTIONS[arguments.action](DataCommand(arguments.words))
