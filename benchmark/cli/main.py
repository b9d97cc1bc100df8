"""`benchmark`: a subcommand, or else a sweep, whose arguments Hydra parses."""

__lazy_modules__ = ["benchmark.cli.sweep", "benchmark.sweep.configuration"]

import argparse
import sys

from benchmark.cli import data, detect, report, tune
from benchmark.cli.sweep import start_sweep
from benchmark.sweep.configuration import handle_cli_errors

COMMANDS = {"data": data, "detect": detect, "report": report, "tune": tune}


def build_parser() -> argparse.ArgumentParser:
    """Each command's module has a docstring, `EPILOG`, `add_arguments(parser)` and `run_command(arguments)`."""
    parser = argparse.ArgumentParser("benchmark")
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        subparser = subparsers.add_parser(
            name, description=module.__doc__, epilog=module.EPILOG, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        module.add_arguments(subparser)
    return parser


def main() -> None:
    if not COMMANDS.keys() & sys.argv[1:2]:
        start_sweep()
        return
    parser = build_parser()
    arguments, remainder = parser.parse_known_args()
    if options := [word for word in remainder if word.startswith("-")]:
        parser.error(f"unrecognized arguments: {' '.join(options)}")
    arguments.words += remainder  # argparse ends a list of positional arguments at an option
    with handle_cli_errors():
        COMMANDS[arguments.command].run_command(arguments)
