"""`python -m benchmark`: run one cell or sweep a grid."""

import sys

import hydra
from omegaconf import DictConfig

from benchmark.storage.catalog import CONFIG_DIRECTORY
from benchmark.sweep.configuration import as_hydra_argument
from benchmark.sweep.processes import exit_on_interrupt


@hydra.main(str(CONFIG_DIRECTORY), "config")
def task(config: DictConfig) -> None:
    """Never called: the sweeper plans and runs the jobs."""


def main() -> None:
    with exit_on_interrupt():
        sys.argv[1:] = map(as_hydra_argument, sys.argv[1:])
        task()


if __name__ == "__main__":
    main()
