"""A benchmark for anomaly detection in multivariate time series."""

from importlib import import_module
from typing import Any

# Imported on first use, so that `--help`, `evaluate` and `load_results` do not load torch.
_EXPORTS = {
    "evaluate": "benchmark.pipeline.score_evaluation",
    "run": "benchmark.pipeline.run",
    "load_results": "benchmark.results.frame",
    "load_scores": "benchmark.results.scores",
    "rank": "benchmark.report.notebook",
    "compare": "benchmark.report.notebook",
    "plot_ranking": "benchmark.report.notebook",
    "plot_differences": "benchmark.report.notebook",
    "plot_ablation": "benchmark.report.notebook",
    "Entity": "benchmark.core.entity",
    "Detector": "benchmark.detector.detector",
    "Model": "benchmark.models.base",
    "NeuralModel": "benchmark.models.neural",
    "Network": "benchmark.training.network",
    "Dataset": "benchmark.datasets.base",
    "Scoring": "benchmark.scoring.base",
    "Threshold": "benchmark.thresholds.base",
    "ThresholdResult": "benchmark.thresholds.base",
    "Metric": "benchmark.metrics.base",
    "check_model": "benchmark.models.contract",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'benchmark' has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)


def __dir__() -> list[str]:
    return __all__
