"""Search each model's hyperparameters, and write the best as a model config that a sweep takes."""

__lazy_modules__ = ["benchmark.tuning.tune"]

import argparse

from benchmark.storage.catalog import CONFIG_DIRECTORY
from benchmark.tuning.tune import run_tuning

EPILOG = f"""\
It takes the keys of a sweep (see benchmark --help), and each of these as tune.KEY=VALUE:
{(CONFIG_DIRECTORY / "tune.yaml").read_text(encoding="utf-8").rpartition("tune:")[2]}
examples:
  benchmark tune model=uae,pca dataset=msl
  benchmark tune model=uae dataset=msl tune.objective=labels 'entities=[C-1,M-*]'"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--config-dir", help="your configs; the tuned ones are written there too (default: conf)")


def run_command(arguments: argparse.Namespace) -> None:
    run_tuning(arguments.words, arguments.config_dir)
