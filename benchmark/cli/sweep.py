"""Run one cell, or sweep a grid."""

import sys

import hydra
from omegaconf import DictConfig

from benchmark.storage.catalog import CONFIG_DIRECTORY
from benchmark.sweep.configuration import as_hydra_argument
from benchmark.sweep.processes import handle_interrupts


@hydra.main(str(CONFIG_DIRECTORY), "config")
def start_hydra(config: DictConfig) -> None:
    """The body never runs: Hydra hands the arguments to the sweeper, which plans and runs the jobs."""


def start_sweep() -> None:
    with handle_interrupts():
        sys.argv[1:] = map(as_hydra_argument, sys.argv[1:])
        start_hydra()
