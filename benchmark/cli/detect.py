"""Fit and save a detector, apply a saved one to files or a live stream, or acknowledge a sensor's new level."""

__lazy_modules__ = ["benchmark.cli.detect_apply", "benchmark.cli.detect_fit"]

from argparse import ArgumentParser, Namespace

from benchmark.cli.detect_apply import acknowledge_sensors, apply_detector
from benchmark.cli.detect_fit import fit_detector
from benchmark.cli.detect_keys import AcknowledgeKeys, ApplyKeys, FitKeys
from benchmark.cli.settings import describe_keys, split_words
from benchmark.core.exceptions import InputError

EPILOG = f"""benchmark detect fit detector=DIR dataset.train=PATH
{describe_keys(FitKeys)}
  dataset, model, scoring, threshold, seed and their settings are those of a sweep.
  The defaults are dataset=files, model=ensemble, its scoring function and threshold=auto.

benchmark detect detector=DIR input=PATH
tail -n +1 -f live.csv | benchmark detect detector=DIR checkpoint=STATE >> alarms.csv
{describe_keys(ApplyKeys)}
  time, time_format, timezone, dayfirst, decimal, encoding, na_values, tag_column, entity_column and resample
  override the way in which the training files were read.

benchmark detect acknowledge detector=DIR input=PATH sensors=NAME
{describe_keys(AcknowledgeKeys)}"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="[fit | acknowledge] KEY=VALUE")
    parser.add_argument("--config-dir", help="a directory with configs of your own")


def run_command(arguments: Namespace) -> None:
    actions, settings = split_words(arguments.words)
    match actions if "detector" in settings else None:
        case []:
            apply_detector(settings)
        case ["fit"]:
            fit_detector(settings, arguments.config_dir)
        case ["acknowledge"]:
            acknowledge_sensors(settings)
        case _:
            raise InputError(f"give detector=DIR, and every other setting as KEY=VALUE\n\n{EPILOG}")
