"""The interface of a user's metric."""

from abc import ABC, abstractmethod

import numpy as np


class Metric(ABC):
    """A figure of merit for one entity. Higher must be better. A dataset's value is the mean over its entities."""

    @abstractmethod
    def compute(self, scores: np.ndarray, alarms: np.ndarray, labels: np.ndarray) -> float | None:
        """Return the value, or None if it is undefined.

        Each argument has one entry for each evaluated test row, and `alarms` and `labels` are boolean. It is called
        only if there are both normal and anomalous rows.
        """
