"""Fitted pipelines with a label-free threshold, one for each entity, that can be saved and applied."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from benchmark.core.entity import Entity
from benchmark.core.exceptions import InputError, require_one_of
from benchmark.core.frames import to_values
from benchmark.core.names import match_columns
from benchmark.core.settings import validate_value
from benchmark.detector.monitor import Monitor
from benchmark.detector.serialization import load_detector, save_detector
from benchmark.detector.source import DataSource
from benchmark.models.base import Model
from benchmark.pipeline.pipeline import Pipeline, ScoredEntity
from benchmark.pipeline.run import infer_dataset
from benchmark.pipeline.spec import RunSpec
from benchmark.pipeline.stream import Readings
from benchmark.scoring.base import Scoring
from benchmark.thresholds.base import Threshold

DAY_S = 86_400
ACKNOWLEDGED_ROWS = 200


@dataclass(frozen=True)
class Detector:
    """A fitted detector. It gives the scores and alarms of the sweep's cell that has the same settings.

    Attributes:
        pipelines: The fitted pipeline of each entity, by name.
        sources: What is known about each entity's training data.
        notes: What was done to the data, and the measured alarm rate.
    """

    pipelines: Mapping[str, Pipeline]
    sources: Mapping[str, DataSource]
    notes: Sequence[str] = ()

    @classmethod
    def fit(
        cls,
        data: Entity | Sequence[Entity] | Any,
        model: Model | str = "ensemble",
        scoring: Scoring | str | None = None,
        threshold: Threshold | str | None = None,
        *,
        false_alarms_per_week: float | None = None,
        rate_hz: float | None = None,
        watch_limits: bool | None = None,
        scaling: str | None = None,
        seed: int = 0,
        device: str | None = None,
    ) -> "Detector":
        """Fit a copy of `model` on normal data. Omitted settings are chosen as in `benchmark.run`.

        Args:
            data: A data frame or array [row, channel], or the training rows of one or more entities.
            model: An unfitted model, or the name of a shipped one.
            scoring: A scoring function or its name.
            threshold: A label-free threshold or its name. By default `auto`.
            false_alarms_per_week: A target for the flagged rows, which sets the threshold's `false_alarm_rate`.
            rate_hz: Rows per second, if the data has no times.
            watch_limits: Overrides the threshold's setting of that name.
            scaling: `min_max` or `z_score`.
            seed: The seed of the fit.
            device: `auto`, `cpu`, `cuda` or `cuda:N`.
        """
        if isinstance(data, list | tuple) and data and isinstance(data[0], Entity):
            entities = list(data)
        else:
            entities = [data if isinstance(data, Entity) else Entity.of(data)]
        if rate_hz is not None:
            entities = [
                replace(entity, rate_hz=validate_value("rate_hz", rate_hz, PositiveFloat)) for entity in entities
            ]
        dataset = infer_dataset(entities)
        dataset = replace(dataset, scaling=scaling or dataset.scaling)  # type: ignore[arg-type]
        spec = RunSpec.from_components(dataset, model, scoring, threshold, seed, device, is_deployed=True)
        return cls.from_spec(spec, entities, false_alarms_per_week, watch_limits)

    @classmethod
    def from_spec(
        cls,
        spec: RunSpec,
        entities: Sequence[Entity],
        false_alarms_per_week: float | None = None,
        watch_limits: bool | None = None,
    ) -> "Detector":
        if spec.threshold.uses_labels or spec.threshold.lookahead:
            raise InputError("a detector needs a threshold that is set from its training data alone, such as auto")
        threshold = spec.threshold if watch_limits is None else replace(spec.threshold, watch_limits=watch_limits)
        pipelines, sources, notes = {}, {}, []
        for entity in entities:
            entity_threshold = _set_false_alarm_rate(threshold, false_alarms_per_week, entity.rate_hz)
            pipelines[entity.name], scored = Pipeline.fit(replace(spec, threshold=entity_threshold), entity)
            sources[entity.name] = DataSource.from_entity(entity)
            entity_notes = [note for note in scored.entity.notes if not note.startswith(("test:", "no test"))]
            entity_notes += _describe_times(entity) + _describe_validation(pipelines[entity.name], scored)
            notes += [f"{entity.name}: {note}" if len(entities) > 1 else note for note in entity_notes]
        return cls(pipelines, sources, notes)

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the channels, in the order that an array must have."""
        return next(iter(self.pipelines.values())).channels

    @property
    def threshold(self) -> float:
        """The score above which a row is flagged. It needs a detector of one entity."""
        return self.pipelines[self.resolve_entity(None)].alarm_stage.calibration.value

    @property
    def rate_hz(self) -> float | None:
        """The rows per second of the training data, if known."""
        step_s = next(iter(self.sources.values())).table.step_s
        return 1 / step_s if step_s else None

    @property
    def delay(self) -> float:
        """The number of later rows that must arrive before a row has its score."""
        return max(pipeline.delay for pipeline in self.pipelines.values())

    def resolve_entity(self, name: str | None) -> str:
        """Return `name`, which can be None if there is only one entity."""
        if name is None and len(self.pipelines) == 1:
            return next(iter(self.pipelines))
        require_one_of("entity", name, *self.pipelines)
        return str(name)

    def monitor(self, entity: str | None = None, continues_training: bool | None = None) -> Monitor:
        """Return a monitor for one new sequence, to be called with a row or a chunk at a time.

        Args:
            entity: The entity's name, if the detector has several.
            continues_training: The first row directly follows the last training row, so no row is left unscored. By
                default the first row's time tells, and rows without times do not.
        """
        name = self.resolve_entity(entity)
        self.pipelines[name].require_streaming()
        return Monitor(self.pipelines[name], self.sources[name], continues_training)

    def score(self, rows: Any, entity: str | None = None, continues_training: bool | None = None) -> Readings:
        """Return the readings of one whole sequence. The arguments are those of `monitor` and of calling it."""
        name = self.resolve_entity(entity)
        return Monitor(self.pipelines[name], self.sources[name], continues_training)(rows, last=True)

    def acknowledge(self, sensors: Sequence[str], rows: Any, entity: str | None = None) -> "Detector":
        """Return a detector for which the new level of each of `sensors` is normal.

        A sensor's new level is the median of its last 200 values in `rows`. Its scaling is shifted so that this level
        takes the place of its training median.
        """
        name = self.resolve_entity(entity)
        pipeline, notes = self.pipelines[name], list(self.notes)
        values = self.sources[name].table.mask_missing(to_values(rows, pipeline.channels))
        offset = np.array(pipeline.scaler.offset)
        for sensor in match_columns(
            [sensors] if isinstance(sensors, str) else sensors, pipeline.channels, "the detector"
        ):
            index = pipeline.channels.index(sensor)
            level = _estimate_new_level(values[:, index], sensor)
            offset[index] = level - pipeline.scaler.fill[index] * pipeline.scaler.scale[index]
            notes.append(f"{sensor}: the level {level:.6g} is acknowledged as normal")
        updated = replace(pipeline, scaler=replace(pipeline.scaler, offset=offset))
        return replace(self, pipelines={**self.pipelines, name: updated}, notes=notes)

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write the detector to the directory `folder`. One that is already there is replaced only with `overwrite`."""
        save_detector(Path(folder), self.pipelines, self.sources, self.notes, overwrite)

    @classmethod
    def load(cls, folder: str | Path, classes: Sequence[type] = ()) -> "Detector":
        """Read a saved detector without running code from it. Pass any class from outside the package in `classes`."""
        return cls(*load_detector(Path(folder), classes))


def _set_false_alarm_rate(threshold: Threshold, per_week: float | None, rate_hz: float | None) -> Threshold:
    if per_week is None:
        return threshold
    if not rate_hz:
        raise InputError("false_alarms_per_week needs a time column or rate_hz")
    if not hasattr(threshold, "false_alarm_rate"):
        raise InputError(f"false_alarms_per_week sets a false_alarm_rate, which {type(threshold).__name__} lacks")
    rate = validate_value("false_alarms_per_week", per_week, NonNegativeFloat) / (7 * DAY_S * rate_hz)
    return replace(threshold, false_alarm_rate=min(rate, 1.0))  # type: ignore[call-arg]


def _estimate_new_level(values: np.ndarray, sensor: str) -> float:
    is_finite = np.isfinite(values)
    if not is_finite.any():
        raise InputError(f"the rows have no value of {sensor}")
    return float(np.median(values[is_finite][-ACKNOWLEDGED_ROWS:]))


def _describe_times(entity: Entity) -> list[str]:
    if not entity.time_range:
        return []
    step = f", a row every {timedelta(seconds=1 / entity.rate_hz)}" if entity.rate_hz else ""
    return [f"time: from {entity.time_range[0]} to {entity.time_range[1]}{step}"]


def _describe_validation(pipeline: Pipeline, scored: ScoredEntity) -> list[str]:
    """Return the alarm rate of the whole detector on the validation rows, and whether they can confirm its target."""
    try:
        scores = scored.inputs.validation_scores
    except InputError:  # a threshold that needs no validation rows can be fitted without any
        return []
    values = scores.with_values(scored.validation_values)
    flagged_count = int(np.count_nonzero(pipeline.alarm_stage.flag_sequences(scores.values, values)))
    note = f"validation: {flagged_count:,} of {scores.rows:,} rows are flagged ({flagged_count / scores.rows:.2%})"
    target = getattr(pipeline.alarm_stage.threshold, "false_alarm_rate", None)
    if target is not None and target * scores.rows < 1:
        duration = f"{scores.rows / rate_hz / DAY_S:.2g} days" if (rate_hz := scored.entity.rate_hz) else "these rows"
        note += f"; {duration} are too few to confirm a target of {target:.3%}"
    return [note]
