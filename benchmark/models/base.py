"""The base class of all models."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np

from benchmark.core.entity import TrainingData
from benchmark.core.exceptions import DivergedError, InputError
from benchmark.core.sequences import Sequences
from benchmark.core.settings import Validated
from benchmark.storage.arrays import Arrays
from benchmark.storage.cache import Cache


class Model(Validated, ABC):
    """An anomaly detection model. A subclass is a dataclass of settings that implements `fit` and `errors`.

    It overrides the attributes and properties whose defaults do not describe it.

    Attributes:
        output: What `errors` returns. `errors` need a scoring function; a `score` or a `decision` does not.
        deterministic: Whether the seed has no effect, so that one fit serves all seeds.
        trains_together: Whether `fit_together` is faster than fitting the same models one by one.
        supports_gpu: Whether the model can use a GPU. A sweep assigns one to each such fit, if there are any.
        tiny: Settings that make the contract checks fast.
        scoring: The name of the scoring function to use when a sweep names none.
        device: The `device` setting, which the caller sets before `fit`.
        scratch: A cache and a key prefix for checkpoints of a long fit, which the caller may set.
    """

    output: Literal["errors", "score", "decision"] = "errors"
    deterministic: ClassVar[bool] = False
    trains_together: ClassVar[bool] = False
    supports_gpu: ClassVar[bool] = False
    tiny: ClassVar[dict[str, Any]] = {}
    scoring: str | None = None
    device = "cpu"
    scratch: tuple[Cache, str] | None = None

    @abstractmethod
    def fit(self, data: TrainingData, seed: int) -> None:
        """Learn from `data.series`: the scaled training rows without the validation rows. `seed` fixes randomness."""

    @abstractmethod
    def errors(self, values: np.ndarray) -> np.ndarray:
        """Return the errors of one sequence.

        Args:
            values: Scaled values, float32 [time, channel], with more than `warmup` rows.

        Returns:
            Errors [time, channel] of all channels or of the scored ones, or one score per row, [time].
        """

    @property
    def warmup(self) -> int:
        """The number of rows at the start of a sequence whose errors are placeholders."""
        return 0

    @property
    def lookahead(self) -> float:
        """The number of later rows that a row's error depends on; infinite if it depends on the whole sequence."""
        return 0

    @property
    def per_channel(self) -> bool:
        """Whether the errors' columns are channels, which diagnosis needs."""
        return True

    @property
    def errors_per_channel(self) -> int:
        """The number of adjacent error columns per scored channel."""
        return 1

    @property
    def streams(self) -> bool:
        """Whether a row's error depends only on the `warmup` rows before it and the `lookahead` rows after it."""
        return bool(np.isfinite(self.lookahead))

    @property
    def losses(self) -> list[list[tuple[float, float | None]]]:
        """For each of the model's networks, each epoch's training and validation loss."""
        return []

    @property
    def device_name(self) -> str:
        """The name of the processor that the model runs on, as recorded in results."""
        return "cpu"

    def state(self) -> Arrays:
        """Return what `fit` learned: by default the attributes other than settings, which must be numbers or arrays."""
        settings = {"device", "scratch", *inspect.signature(type(self)).parameters}
        attributes = {name: value for name, value in vars(self).items() if name not in settings}
        for name, value in attributes.items():
            if not isinstance(value, np.ndarray | np.generic | int | float):
                raise InputError(f"{type(self).__name__} cannot be saved: its attribute `{name}` is not an array")
        return {name: np.asarray(value) for name, value in attributes.items()}

    def load_state(self, state: Arrays) -> None:
        """Restore the result of `state` into an unfitted model with the same settings."""
        vars(self).update({name: value if value.ndim else value.item() for name, value in state.items()})

    def capacity(self, data: TrainingData) -> int:
        """Return how many fits on data shaped like `data` one call of `fit_together` should receive."""
        return 1

    @classmethod
    def fit_together(cls, fits: Sequence[tuple[Self, TrainingData, int]]) -> None:
        """Fit each (model, data, seed) of `fits`. The models have equal settings."""
        for model, data, seed in fits:
            model.fit(data, seed)

    def compute_errors_at(self, values: np.ndarray, first_row: int) -> np.ndarray:
        """Return `errors` of rows that start at index `first_row` of their sequence, for noise keyed by row index."""
        return self.errors(values)

    def outside_inputs(self) -> Any:
        """Return any other input that determines the errors, such as a file's content, to include in the cache key."""
        return None

    def entity_errors(self, name: str, data: TrainingData, test: Sequences) -> tuple[Sequences, Sequences]:
        """Return the training and test errors of the entity `name`, on whose `data` the model was fitted."""
        return self.training_errors(data), self.all_errors(test, data.scored)

    def training_errors(self, data: TrainingData) -> Sequences:
        """Return the errors of `data.all_rows`. A model that memorizes its fit rows must exclude self-matches here."""
        return self.all_errors(data.all_rows, data.scored)

    def all_errors(self, series: Sequences, scored: tuple[int, ...], first_row: int = 0) -> Sequences:
        """Return validated float32 errors of the `scored` channel indices for each sequence of `series`.

        A sequence of at most `warmup` rows gets zeros. `first_row` is passed to `compute_errors_at`.

        Raises:
            InputError: If every sequence is too short, or the errors have the wrong shape.
            DivergedError: If an error is not finite.
        """
        lengths = series.lengths.tolist()
        max_length = max(lengths)
        if max_length <= self.warmup:
            raise InputError(
                f"too short: the model needs {self.warmup + 1} rows in a sequence, and there are {max_length}"
            )
        parts = [
            self._compute_checked_errors(part, scored, first_row) if len(part) > self.warmup else None
            for part in series
        ]
        width, *other_widths = {part.shape[1] for part in parts if part is not None}
        if other_widths:
            raise InputError(
                f"{type(self).__name__} gave {width} error columns for one sequence and {other_widths[0]} for another"
            )
        return Sequences.from_arrays(
            np.zeros((rows, width), np.float32) if part is None else part for part, rows in zip(parts, lengths)
        )

    def _compute_checked_errors(self, values: np.ndarray, scored: tuple[int, ...], first_row: int) -> np.ndarray:
        errors = np.asarray(self.compute_errors_at(values, first_row), np.float32)
        if errors.ndim not in (1, 2) or len(errors) != len(values):
            raise InputError(f"{type(self).__name__} gave errors of shape {errors.shape} for {len(values)} rows")
        errors = errors[:, None] if errors.ndim == 1 else self._select_columns(errors, values.shape[1], scored)
        if not np.isfinite(errors).all():
            raise DivergedError("the model diverged: some of its errors are not finite")
        return errors

    def _select_columns(self, errors: np.ndarray, channel_count: int, scored: tuple[int, ...]) -> np.ndarray:
        """Return the scored channels' columns. Raises InputError if the model declares another number."""
        width, expected_width = errors.shape[1], len(scored) * self.errors_per_channel
        if width and (not self.per_channel or width == expected_width):
            return errors
        if width == channel_count * self.errors_per_channel:
            return errors.reshape(len(errors), channel_count, self.errors_per_channel)[:, scored].reshape(
                len(errors), -1
            )
        if width == 1 and self.output != "errors":
            return errors
        raise InputError(
            f"{type(self).__name__} gave errors of shape {errors.shape} for {channel_count} channels; expected "
            f"{expected_width} columns, or one score a row as shape ({len(errors)},). Set per_channel=False if the "
            "columns are not channels"
        )
