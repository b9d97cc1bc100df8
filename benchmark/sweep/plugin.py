"""Installed as hydra_plugins.benchmark_sweeper, the only namespace in which Hydra accepts a sweeper.

Every Hydra program in the environment imports this file, and Hydra inspects its globals, which would resolve a lazy
import. So the package is imported only when a sweep starts. An editable install keeps a copy of this file: do not
change how it calls `run_sweep`.
"""

from typing import Any

from hydra.plugins.sweeper import Sweeper


class GridSweeper(Sweeper):
    def __init__(self, params: dict[str, Any] | None = None) -> None:
        self.params = params or {}

    def setup(self, **hydra: Any) -> None:  # type: ignore[override]
        self.hydra = hydra

    def sweep(self, arguments: list[str]) -> None:
        from benchmark.sweep.sweep import run_sweep

        run_sweep([*(f"{key}={value}" for key, value in self.params.items())], arguments, **self.hydra)
