"""An adapter that applies any PyOD or scikit-learn outlier detector to flattened windows."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import PositiveInt
from sklearn.base import BaseEstimator

from benchmark.core.entity import TrainingData
from benchmark.core.exceptions import InputError
from benchmark.models.flat_windows import FlatWindowModel
from benchmark.storage.arrays import Arrays

log = logging.getLogger(__name__)

CHUNK_VALUES = 2**24
MAX_PROBE_WINDOWS = 1024


@dataclass
class Estimator(FlatWindowModel):
    """Fits `estimator` to the training windows, and gives each window's score to its last row.

    Some detectors, such as PyOD's ECOD and COPOD, rank a window among all windows that are scored with it. `fit` tests
    for that. Such a detector scores each sequence in one batch, and is marked as looking ahead.

    Attributes:
        estimator: An unfitted PyOD detector, or a scikit-learn estimator or pipeline with `score_samples`.
        window: Number of consecutive rows that are flattened into one sample.
        stride: Distance between training windows, in rows.
    """

    output = "score"
    estimator: Any
    window: PositiveInt = 1
    stride: PositiveInt = 1
    is_batch_dependent = False  # set by `fit`

    @property
    def lookahead(self) -> float:
        return np.inf if self.is_batch_dependent else 0

    def fit(self, data: TrainingData, seed: int) -> None:
        self._configure_estimator(seed)
        windows = self.flatten_windows(data.series.values)
        starts = self.get_training_starts(data)
        self.estimator.fit(windows[starts])
        self.is_batch_dependent = self._detect_batch_dependence(
            windows[np.random.default_rng(0).permutation(starts)[:MAX_PROBE_WINDOWS]]
        )
        if self.is_batch_dependent:
            name = type(self.estimator).__name__
            log.warning("%s scores a row differently depending on later rows, so it is marked as looking ahead", name)

    def errors(self, values: np.ndarray) -> np.ndarray:
        windows = self.flatten_windows(values)
        chunks = np.array_split(windows, 1 if self.is_batch_dependent else 1 + windows.size // CHUNK_VALUES)
        return np.concatenate([np.zeros(self.warmup), *(self._score_windows(chunk.copy()) for chunk in chunks)])

    def state(self) -> Arrays:
        raise InputError(f"{type(self.estimator).__name__} cannot be saved: its state is not available as arrays")

    def _configure_estimator(self, seed: int) -> None:
        """Seed the estimator and any nested ones. LocalOutlierFactor scores new rows only with novelty=True."""
        if hasattr(self.estimator, "random_state"):
            self.estimator.random_state = seed
        if isinstance(self.estimator, BaseEstimator) and type(self.estimator).__module__.startswith("sklearn."):
            overrides = {"random_state": seed, "novelty": True}
            names = {key: key.rpartition("__")[2] for key in self.estimator.get_params()}
            self.estimator.set_params(**{key: overrides[name] for key, name in names.items() if name in overrides})

    def _detect_batch_dependence(self, windows: np.ndarray) -> bool:
        """Return whether the scores of the first quarter of `windows` change when the other windows are shifted."""
        probe_count, shifted = max(1, len(windows) // 4), windows.copy()
        shifted[probe_count:] += np.ptp(windows, axis=0) + 1
        scores, shifted_scores = (self._score_windows(batch)[:probe_count] for batch in (windows, shifted))
        return not np.allclose(scores, shifted_scores, rtol=1e-6, atol=1e-9, equal_nan=True)

    def _score_windows(self, windows: np.ndarray) -> np.ndarray:
        """Return scores that are higher for anomalies. PyOD's are; scikit-learn's are negated."""
        if hasattr(self.estimator, "decision_scores_"):
            return self.estimator.decision_function(windows)
        if not hasattr(self.estimator, "score_samples"):
            raise InputError(
                f"model.estimator={type(self.estimator).__name__} cannot score new rows: it is not a PyOD detector "
                "and has no score_samples method"
            )
        return -self.estimator.score_samples(windows)
