"""An ensemble of causal, closed-form models, each of which gives one error for each channel.

The errors stay in separate columns, so that the scoring function standardizes each before they are combined.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from benchmark.core.entity import TrainingData
from benchmark.core.sequences import Sequences
from benchmark.core.settings import DATASET_WINDOW, Fraction
from benchmark.models.base import Model
from benchmark.models.covariance import CrossChannel
from benchmark.models.linear_forecaster import LinearForecaster
from benchmark.models.nearest_neighbour import NearestNeighbour
from benchmark.preprocessing.stationarity import find_counters, find_nonstationary_channels
from benchmark.storage.arrays import Arrays, add_prefix, select_prefix

COUNTER_STEP_FACTOR = 2  # a counter's steps are normal up to this multiple of its extreme training steps
MIN_LEVERAGE_COMPLEMENT = 1e-4  # keeps rounding errors from making 1 - leverage negative


@dataclass
class LeaveOneOutCrossChannel(CrossChannel):
    """`CrossChannel` with leave-one-out errors on the fit rows. With many channels, in-sample errors are too low."""

    def training_errors(self, data: TrainingData) -> Sequences:
        """Remove each fit row from the precision matrix with the Sherman-Morrison formula."""
        row_count = data.series.rows
        centered = data.all_rows.values - self.mean
        projections = centered @ self.precision
        complements = 1 - np.einsum("tc,tc->t", centered, projections)[:row_count, None] / (row_count - 1)
        fit_projections = projections[:row_count]
        fit_projections /= (
            np.maximum(complements, MIN_LEVERAGE_COMPLEMENT) * self.precision.diagonal()
            + fit_projections**2 / (row_count - 1)
        ) * (1 - 1 / row_count)
        projections[row_count:] /= self.precision.diagonal()
        return data.all_rows.with_values(np.abs(projections, out=projections)[:, data.scored])


@dataclass(frozen=True)
class Differencer:
    """First differences. Each array has one entry for each channel.

    Attributes:
        is_differenced: The channel is not stationary, so the members read its steps in place of its values.
        min_step: With `max_step`, the range of steps that count as 0. It is empty unless the channel is a counter.
    """

    is_differenced: np.ndarray
    min_step: np.ndarray
    max_step: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Differencer":
        steps, factors = np.diff(values, axis=0), np.float32(COUNTER_STEP_FACTOR) * find_counters(values)
        min_step, max_step = factors * steps.min(0, initial=0), factors * steps.max(0, initial=0)
        return cls(find_nonstationary_channels(values), min_step, max_step)

    def compute_steps(self, values: np.ndarray) -> np.ndarray:
        """Return the change of `values` [row, channel] from the previous row, which is 0 in the first row."""
        steps = np.diff(values, axis=0, prepend=values[:1])
        steps -= steps.clip(self.min_step, self.max_step)
        return steps

    def make_stationary(self, values: np.ndarray) -> np.ndarray:
        return (
            np.where(self.is_differenced, self.compute_steps(values), values) if self.is_differenced.any() else values
        )


@dataclass
class Ensemble(Model):
    """Linear forecasts, the distance to the nearest training window, a cross-channel residual and the last step.

    Attributes:
        window: The number of rows that an error depends on.
        horizons: The forecast horizons as fractions of `window`; 0 is the next row.
        neighbour_share: The length of the nearest-neighbour window as a fraction of `window`.
        scoring: The default scoring function.
        differences: Add each channel's absolute step as an error, and difference the non-stationary channels.
    """

    deterministic = True
    tiny: ClassVar[dict[str, Any]] = {"window": 20}
    window: Annotated[int, Field(ge=2)] = DATASET_WINDOW
    horizons: tuple[float, ...] = (0.0, 0.1)
    neighbour_share: Fraction = 0.3
    scoring: str | None = "adaptive_z"
    differences: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.forecaster = LinearForecaster(max(2, self.window - self.differences), self.horizons)
        neighbour = NearestNeighbour(max(2, round(self.neighbour_share * self.window)))
        self.members: list[Model] = [self.forecaster, neighbour, LeaveOneOutCrossChannel()]
        self.differencer: Differencer | None = None

    @property
    def warmup(self) -> int:
        return max(member.warmup for member in self.members) + self.differences

    @property
    def errors_per_channel(self) -> int:
        return sum(member.errors_per_channel for member in self.members) + self.differences

    def fit(self, data: TrainingData, seed: int) -> None:
        self.differencer = Differencer.fit(data.series.values) if self.differences else None
        member_data = self._make_member_data(data)
        for member in self.members:
            member.fit(member_data, seed)

    def errors(self, values: np.ndarray) -> np.ndarray:
        inputs = self.differencer.make_stationary(values) if self.differencer else values
        scored = tuple(self.forecaster.scored.tolist())

        def compute_member_errors(member: Model) -> np.ndarray:
            required_rows = Sequences.from_arrays([inputs[self.warmup - member.warmup :]])
            return member.all_errors(required_rows, scored).values[member.warmup :]

        return self._stack_errors(Sequences.from_arrays([values]), compute_member_errors).values

    def training_errors(self, data: TrainingData) -> Sequences:
        member_data = self._make_member_data(data)
        return self._stack_errors(data.all_rows, lambda member: member.training_errors(member_data).values)

    def state(self) -> Arrays:
        arrays = add_prefix("differencer", vars(self.differencer)) if self.differencer else {}
        for index, member in enumerate(self.members):
            arrays |= add_prefix(str(index), member.state())
        return arrays

    def load_state(self, state: Arrays) -> None:
        differencer_state = select_prefix("differencer", state)
        self.differences = bool(differencer_state)  # detectors of 0.2.0 predate this setting
        self.__post_init__()
        self.differencer = Differencer(**differencer_state) if differencer_state else None
        for index, member in enumerate(self.members):
            member.load_state(select_prefix(str(index), state))

    def _make_member_data(self, data: TrainingData) -> TrainingData:
        if not self.differencer or not self.differencer.is_differenced.any():
            return data
        all_rows = data.all_rows.map(self.differencer.make_stationary)
        series = data.series.with_values(all_rows.values[: data.series.rows])
        return replace(data, series=series, with_validation=all_rows if data.with_validation else None)

    def _stack_errors(self, series: Sequences, compute_member_errors: Callable[[Model], np.ndarray]) -> Sequences:
        """Return errors [row, scored channel * errors_per_channel]. A member's errors can omit leading rows."""
        scored = self.forecaster.scored
        errors, first_column = np.zeros((series.rows, len(scored), self.errors_per_channel), np.float32), 0
        for member in self.members:
            member_errors = compute_member_errors(member).reshape(-1, len(scored), member.errors_per_channel)
            errors[-len(member_errors) :, :, first_column : first_column + member.errors_per_channel] = member_errors
            first_column += member.errors_per_channel
        for sequence_errors, values in zip(series.with_values(errors), series):
            if self.differencer:
                sequence_errors[:, :, -1] = np.abs(self.differencer.compute_steps(values)[:, scored])
            sequence_errors[: self.warmup] = 0
        return series.with_values(errors.reshape(series.rows, -1))
