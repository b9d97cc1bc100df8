"""Scaling, clipping and filling of missing values, with parameters from the fit rows alone."""

import warnings
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt

from benchmark.core.entity import FIT_FRACTION, Entity
from benchmark.core.sequences import Sequences
from benchmark.core.settings import Validated

CLIP = (-4.0, 5.0)
CHUNK_ROWS = 65_536


@dataclass(frozen=True)
class Scaler:
    """Per-channel affine scaling with clipping. Each array has shape (channel,).

    Attributes:
        offset: Subtracted from the raw values.
        scale: Divides the difference.
        low: Lower bound of the scaled values.
        high: Upper bound of the scaled values.
        fill: The scaled training median, which replaces missing values at the start of a sequence.
    """

    offset: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray
    fill: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return `values` of shape (row, channel) scaled as float32, with NaN for each value that is not finite."""
        scaled = np.empty(values.shape, np.float32)
        for start in range(0, len(values), CHUNK_ROWS):
            chunk = values[start : start + CHUNK_ROWS]
            clipped = ((chunk - self.offset) / self.scale).clip(self.low, self.high)
            scaled[start : start + CHUNK_ROWS] = np.where(np.isfinite(chunk), clipped, np.nan)
        return scaled


def fill_forward(values: np.ndarray, before: np.ndarray) -> None:
    """Replace each NaN in `values` in place with the channel's previous value; `before` precedes the first row."""
    for channel in np.isnan(values).any(0).nonzero()[0]:
        column = np.concatenate([before[channel, None], values[:, channel]])
        source_rows = np.maximum.accumulate(np.where(np.isnan(column), 0, np.arange(len(column))))
        values[:, channel] = column[source_rows[1:]]


@dataclass(frozen=True)
class Preprocessor(Validated):
    """Scales an entity, fills its missing values and splits off its validation rows.

    Attributes:
        scaling: Map the fit rows to [0, 1], or to mean 0 and standard deviation 1.
        constant_channels: Subtract a constant channel's value, or divide by it as Garg et al. do.
        gaps: Fill missing values with the previous value, or by linear interpolation, which looks ahead.
        hold_out_validation: Keep the last 25% of the training rows out of every fit.
        context_rows: Number of leading rows of each test sequence that are not evaluated.
    """

    scaling: Literal["min_max", "z_score"] = "min_max"
    constant_channels: Literal["shift", "divide"] = "shift"
    gaps: Literal["forward", "interpolate"] = "forward"
    hold_out_validation: bool = True
    context_rows: NonNegativeInt = 100

    def __call__(self, entity: Entity) -> Entity:
        """Return `entity` with float32 values that are scaled and finite, and a note for each changed channel."""
        scaler = self.scaler(entity)
        train, test = (self._transform_side(scaler, side) for side in (entity.train, entity.test))
        notes = *entity.notes, *self._describe_changes(entity, train)
        context_rows = 0 if entity.anomaly_types else self.context_rows  # per-sequence metrics use all rows
        validation_start = self._get_validation_start(entity)
        return replace(
            entity,
            train=train,
            test=test,
            notes=notes,
            validation_start_index=validation_start,
            context_rows=context_rows,
        )

    def _get_validation_start(self, entity: Entity) -> int | None:
        """Return the one split of the training rows that the scaler, the model and the scoring function share."""
        if entity.validation_start_index is None and self.hold_out_validation:
            return max(1, int(FIT_FRACTION * entity.train.rows))
        return entity.validation_start_index

    def scaler(self, entity: Entity) -> Scaler:
        """Return the scaler fitted to the training rows of `entity` that precede its validation rows."""
        fit_values = entity.train.values[: self._get_validation_start(entity)]
        if np.isinf(fit_values).any():
            fit_values = np.where(np.isinf(fit_values), np.nan, fit_values)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a sensor may be empty
            minimum, maximum = np.nanmin(fit_values, 0).astype(float), np.nanmax(fit_values, 0).astype(float)
            median = np.array([np.nanmedian(column[:: 1 + len(column) // CHUNK_ROWS]) for column in fit_values.T])
            if self.scaling == "z_score":
                offset, scale = np.nanmean(fit_values, 0, dtype=float), np.nanstd(fit_values, 0, dtype=float)
            else:
                offset, scale = minimum, maximum - minimum
        empty, constant = np.isnan(minimum), minimum == maximum
        offset, scale = np.where(constant, minimum, offset), np.where(constant, 1, scale)
        low, high = (np.full(len(minimum), end if self.scaling == "min_max" else end * 1e6) for end in CLIP)
        if self.constant_channels == "divide":
            offset[constant], scale[constant] = 0, np.where(minimum == 0, 1, minimum)[constant]
            low[constant], high[constant] = -np.inf, np.inf
        offset[empty], scale[empty], low[empty], high[empty] = 0, 1, 0, 0
        return Scaler(offset, scale, low, high, np.nan_to_num((median - offset) / scale).astype(np.float32))

    def _transform_side(self, scaler: Scaler, side: Sequences) -> Sequences:
        scaled = side.with_values(scaler(side.values))
        for part in scaled:
            if self.gaps == "interpolate" and len(incomplete := np.flatnonzero(np.isnan(part).any(0))):
                part[:, incomplete] = pd.DataFrame(part[:, incomplete]).interpolate(limit_direction="both")
            fill_forward(part, scaler.fill)
        return scaled

    def _describe_changes(self, raw: Entity, train: Sequences) -> list[str]:
        train_gaps, test_gaps = ((~np.isfinite(side.values)).sum(0) for side in (raw.train, raw.test))
        if train_gaps.any() and np.array_equal(raw.train.values, raw.test.values, equal_nan=True):
            test_gaps = 0 * test_gaps  # without test data, the training rows stand in for it
        fit_rows = slice(self._get_validation_start(raw))
        empty, constant = ~np.isfinite(raw.train.values[fit_rows]).any(0), np.ptp(train.values[fit_rows], axis=0) == 0
        fill_action = {"forward": "filled forward", "interpolate": "interpolated"}[self.gaps]
        constant_action = {"shift": "shifted to 0", "divide": "divided by its value"}[self.constant_channels]
        notes = []
        for index, name in enumerate(raw.channels):
            if empty[index]:
                rows = "training" if train_gaps[index] == train.rows else "the training rows before the validation rows"
                notes.append(f"{name}: empty in {rows}, so ignored")
                continue
            if gaps := train_gaps[index] + test_gaps[index]:
                notes.append(f"{name}: {gaps} missing values {fill_action}")
            if constant[index]:
                notes.append(f"{name}: constant in training, {constant_action}")
        return notes
