"""DualRefKNN (submitted to TSB-AD in 2026): nearest-neighbour distances of windows at several scales."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field, PositiveInt

from benchmark.core.entity import TrainingData
from benchmark.core.exceptions import InputError
from benchmark.core.sequences import Sequences
from benchmark.datasets.autocorrelation import estimate_period
from benchmark.models.neighbor_search import DeviceModel, Exclusion, compute_mean_distances
from benchmark.models.window_features import EPSILON, describe_windows
from benchmark.models.windows import require_rows

MIN_REFERENCE_WINDOWS = 10
MIN_SHRUNK_WINDOW = 64
MAX_SELF_REFERENCE_CHANNELS = 3


@dataclass
class DualRefKnn(DeviceModel):
    """Compares each window with the training windows and, if few channels vary, with the rest of its own sequence.

    A curve is one score for each row, from one description of windows and one reference. Curves are standardised over
    the scored sequence, so the model looks ahead to the end of it.

    Attributes:
        window_sizes: Window lengths in rows. The period of the first channel, and twice that, are added.
        n_neighbors: Number of nearest reference windows whose distances are averaged.
        max_references: Number of evenly spaced reference windows that are kept at most.
        output: "score" gives the published score, the sum of the columns. "errors" passes the same per-channel
            columns to a scoring function.
    """

    deterministic = True
    tiny: ClassVar[dict[str, Any]] = {"window_sizes": (16,), "max_references": 100}
    window_sizes: Annotated[tuple[Annotated[int, Field(ge=4)], ...], Field(min_length=1)] = (16, 32, 64, 128, 256, 512)
    n_neighbors: PositiveInt = 3
    max_references: Annotated[int, Field(ge=MIN_REFERENCE_WINDOWS)] = 10_000
    output: Literal["score", "errors"] = "score"  # type: ignore[misc]

    @property
    def window(self) -> int:
        """The length of the shortest sequence that can be scored."""
        return min(self.window_sizes)

    @property
    def lookahead(self) -> float:
        return np.inf

    def fit(self, data: TrainingData, seed: int) -> None:
        if (row_count := data.series.lengths.max()) < self.window + MIN_REFERENCE_WINDOWS:
            needed_count = self.window + MIN_REFERENCE_WINDOWS
            raise InputError(f"too short: the model needs {needed_count} training rows, and there are {row_count}")
        self.train_values, self.train_bounds = data.series.values, data.series.bounds
        self.scored = np.array(data.scored)

    def errors(self, values: np.ndarray) -> np.ndarray:
        return self._score_sequence(values)

    def training_errors(self, data: TrainingData) -> Sequences:
        """Score the fit rows and the validation rows as separate sequences, with no match between overlapping windows.

        With output="score" nothing reads the scores of the fit rows, so they are left at 0.
        """
        rows = data.all_rows
        errors = np.zeros((rows.rows, len(self.scored)), np.float32)
        bounds = np.union1d(rows.bounds, data.validation_start).tolist()
        for start, stop in zip(bounds, bounds[1:]):
            # Validation rows that are too few for a window borrow the preceding rows of their sequence.
            first = max(min(start, stop - self.window), rows.bounds[rows.bounds <= start][-1])
            if stop - first >= self.window and (start >= data.validation_start or self.output == "errors"):
                errors[start:stop] = self._score_sequence(rows.values[first:stop], first)[start - first :]
        return rows.with_values(errors)

    def _score_sequence(self, values: np.ndarray, training_offset: int | None = None) -> np.ndarray:
        """Return [time, scored channel] scores. `training_offset` is the index of `values[0]` among training rows."""
        require_rows(values, self.window)
        period = estimate_period(values[:, 0])
        sizes = {*self.window_sizes, period, 2 * period}
        sequence, train = Sequences.from_arrays([values]), Sequences(self.train_values, self.train_bounds)

        distinct_counts = np.array([len(np.unique(values[:, channel])) for channel in self.scored])
        columns = np.flatnonzero(distinct_counts > 2)
        references = [(train, training_offset)]
        if not len(columns):
            columns = np.flatnonzero(distinct_counts > 1)
        elif len(columns) <= MAX_SELF_REFERENCE_CHANNELS:
            references.append((sequence, 0))
        scores = np.zeros((len(values), len(self.scored)))
        for column, channel in zip(columns, self.scored[columns]):
            for reference, offset in references:
                reference_channel = reference.with_values(reference.values[:, [channel]])
                scores[:, column] += self._sum_curves(values[:, [channel]], reference_channel, offset, sizes, False)
            scores[:, column] = _standardize_curve(scores[:, column])
        scores /= scores.sum(1).std() + EPSILON

        mean, std = values.mean(0, dtype=float), values.std(0, dtype=float)
        scale = np.divide(1, std, out=np.zeros_like(std), where=np.ptp(values, axis=0) > 0)
        pooled_train = train.with_values((train.values - mean) * scale)
        pooled_curve = self._sum_curves((values - mean) * scale, pooled_train, training_offset, sizes, True)
        return scores + _standardize_curve(pooled_curve)[:, None] / len(self.scored)

    def _sum_curves(
        self, values: np.ndarray, reference: Sequences, offset: int | None, sizes: set[int], is_pooled: bool
    ) -> np.ndarray:
        """Return the sum, over the window descriptions, of the maximum curve over `sizes`.

        If `values[0]` is row `offset` of `reference`, a window does not match the reference windows that it overlaps.
        """
        max_size = min(reference.lengths.max() - MIN_REFERENCE_WINDOWS + 1, len(values))
        series, reference_series = (self.to_tensor(array, torch.float32) for array in (values, reference.values))
        curves: dict[int, np.ndarray] = {}
        for size in {min(size, int(max_size)) for size in sizes if min(size, MIN_SHRUNK_WINDOW) <= max_size}:
            starts = torch.arange(len(values) - size + 1, device=series.device)
            reference_starts = self.to_tensor(self._list_reference_starts(reference, size), torch.long)
            exclusion = None
            if offset is not None and offset < reference.rows:
                limits = (torch.searchsorted(reference_starts, starts + offset + shift) for shift in (1 - size, size))
                exclusion = Exclusion(*limits)
            queries = describe_windows(series, starts, size, is_pooled)
            references = describe_windows(reference_series, reference_starts, size, is_pooled)
            std, mean = torch.std_mean(references[0], 0)
            queries[0], references[0] = ((points[0] - mean) / (std + EPSILON) for points in (queries, references))
            for index, (query_points, reference_points) in enumerate(zip(queries, references)):
                count = min(self.n_neighbors, len(reference_points))
                distances = compute_mean_distances(query_points, reference_points, count, exclusion)
                if np.isfinite(distances).all():
                    curve = _standardize_curve(_average_over_windows(distances, size))
                    curves[index] = np.maximum(curves.get(index, -np.inf), curve)
        return sum(curves.values(), np.zeros(len(values)))

    def _list_reference_starts(self, reference: Sequences, size: int) -> np.ndarray:
        starts = np.flatnonzero(reference.mask_after(size - 1)) - (size - 1)
        return starts[np.linspace(0, len(starts) - 1, min(len(starts), self.max_references)).astype(int)]


def _average_over_windows(window_scores: np.ndarray, size: int) -> np.ndarray:
    """Return for each row the mean score of the windows that contain it."""
    totals = np.concatenate([[0], np.cumsum(window_scores - window_scores[0])])  # the offset keeps constants exact
    rows = np.arange(len(window_scores) + size - 1)
    starts, stops = np.maximum(rows - size + 1, 0), np.minimum(rows + 1, len(window_scores))
    return window_scores[0] + (totals[stops] - totals[starts]) / (stops - starts)


def _standardize_curve(curve: np.ndarray) -> np.ndarray:
    shifted = curve - curve[0]  # a constant curve becomes exactly 0
    return (shifted - shifted.mean()) / (shifted.std() + EPSILON)
