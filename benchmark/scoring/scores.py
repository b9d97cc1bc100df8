"""A scoring function applied to all of one entity's errors, with each sequence as one chunk."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from benchmark.core.exceptions import InputError
from benchmark.core.sequences import Sequences
from benchmark.scoring.base import Scoring
from benchmark.scoring.kernel import Kernel
from benchmark.storage.arrays import Arrays


@dataclass(frozen=True)
class RowSelection:
    """Which rows of a model's errors are used. A skip is a number of rows at the start of each sequence."""

    validation_start: int
    is_held_out: bool  # False fits the statistics to the validation rows too, as Garg et al. do
    train_skip: int = 0
    validation_skip: int = 0
    test_skip: int = 0


class ChannelScores:
    """The scores before smoothing, which all kernels share."""

    def __init__(self, scoring: Scoring, train: Sequences, test: Sequences, rows: RowSelection) -> None:
        self.scoring = scoring.limit_window(test.rows)
        self.rows, self.train_errors, self.test_errors = rows, train, test
        self.statistics = self._fit_statistics(rows.validation_start if rows.is_held_out else train.rows)
        self.test = test.map(lambda errors: self._transform_sequence(errors[rows.test_skip :], self.statistics))
        self.combined = self.test.with_values(self.scoring.combine(self.test.values))

    @cached_property
    def validation(self) -> Sequences:
        """One score a validation row. Held-out rows are scored as test rows are: each sequence from `statistics`."""
        rows, train, combine = self.rows, self.train_errors, self.scoring.combine
        first_row = int(np.count_nonzero(train.mask_after(rows.validation_skip)[: rows.validation_start]))
        errors = train.drop_first_rows(rows.validation_skip)
        if first_row == errors.rows:
            raise InputError(f"no validation row lies past the first {rows.validation_skip} rows of its sequence")
        errors = errors.slice_rows(first_row, errors.rows)
        if np.isnan(errors.values[0]).any():
            raise InputError("this threshold needs the training rows' scores, which were not imported")
        if rows.is_held_out:
            return errors.map(lambda sequence: combine(self._transform_sequence(sequence, self.statistics)))
        statistics = self._fit_statistics(rows.validation_start) if self.scoring.is_adaptive else self.statistics
        return errors.with_values(combine(self._transform_sequence(errors.values, statistics)))

    def _fit_statistics(self, stop: int) -> Arrays:
        errors = self.train_errors.slice_rows(0, max(stop, 1)).drop_first_rows(self.rows.train_skip).values
        if not len(errors):
            raise InputError(f"too short: no fit row lies past the model's warm-up of {self.rows.train_skip} rows")
        return self.scoring.fit(errors)

    def _transform_sequence(self, errors: np.ndarray, statistics: Arrays) -> np.ndarray:
        scores = np.asarray(self.scoring.transform(errors, self.scoring.start_sequence(statistics)), float)
        if scores.shape != errors.shape:
            name = type(self.scoring).__name__
            raise InputError(f"{name}.transform returned shape {scores.shape} for errors of shape {errors.shape}")
        return scores


@dataclass(frozen=True)
class Scores:
    """The smoothed scores."""

    channels: ChannelScores
    kernel: Kernel

    @cached_property
    def test(self) -> np.ndarray:
        """One score a test row. Skipped rows have -inf, so they never exceed a threshold."""
        return self._smooth_test_rows(self.channels.combined, -np.inf)

    @cached_property
    def validation(self) -> Sequences:
        return self.channels.validation.map(self.kernel.smooth_sequence)

    def compute_column_scores(self) -> np.ndarray:
        """Return the scores [test row, error column] before they are combined. Skipped rows have 0."""
        return self._smooth_test_rows(self.channels.test, 0.0)

    def sum_column_scores(self, start: int, stop: int) -> np.ndarray:
        """Return each column's scores summed over test rows of one sequence, or NaN if all of them are skipped."""
        bounds, test = self.channels.test_errors.bounds, self.channels.test
        index = np.searchsorted(bounds, start, side="right") - 1
        first_row = bounds[index] + self.channels.rows.test_skip
        if stop <= first_row:
            return np.full(test.values.shape[1], np.nan)
        sequence = test.values[test.bounds[index] : test.bounds[index + 1]]
        return self.kernel.sum_smoothed(sequence, max(start - first_row, 0), stop - first_row)

    def _smooth_test_rows(self, unsmoothed: Sequences, fill_value: float) -> np.ndarray:
        errors = self.channels.test_errors
        scores = np.full((errors.rows, *unsmoothed.values.shape[1:]), fill_value)
        for output, sequence in zip(errors.with_values(scores), unsmoothed):
            output[self.channels.rows.test_skip :] = self.kernel.smooth_sequence(sequence)
        return scores
