"""The fitted pipeline: scaler, model, scoring function, and threshold with its static limits.

A sweep completes pipelines from cached errors, and `Pipeline.fit` from a fresh fit. Both go through `PipelineBuilder`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchmark.core.entity import Entity
from benchmark.core.exceptions import InputError
from benchmark.core.ground_truth import GroundTruth
from benchmark.core.sequences import Sequences
from benchmark.models.base import Model
from benchmark.pipeline.context import count_context_rows, drop_context_rows, get_training_tail
from benchmark.pipeline.fitting import Fit
from benchmark.pipeline.spec import RunSpec
from benchmark.preprocessing.preprocessor import Scaler
from benchmark.scoring.base import Scoring
from benchmark.scoring.scores import ChannelScores, RowSelection, Scores
from benchmark.storage.arrays import Arrays
from benchmark.thresholds.base import Threshold, ThresholdInputs, ThresholdResult


@dataclass(frozen=True)
class AlarmStage:
    """The pipeline from errors to flags."""

    scored: tuple[int, ...]
    scoring: Scoring
    statistics: Arrays  # from `scoring.fit`
    threshold: Threshold
    calibration: ThresholdResult

    @property
    def is_single_value(self) -> bool:
        """Whether the flags are exactly the scores above `calibration.value`."""
        return self.calibration.alarms is None and self.calibration.limits is None and not self.calibration.state

    def compute_limit_ratios(self, values: np.ndarray) -> np.ndarray:
        """Return [row, scored channel] for scaled `values` [row, channel]. Above 1 is outside the static limits."""
        limits = self.calibration.limits
        return limits.compute_ratios(values[:, self.scored]) if limits else np.zeros((len(values), len(self.scored)))

    def flag_rows(self, scores: np.ndarray, limit_ratios: np.ndarray, state: Arrays) -> np.ndarray:
        """Return the flags of the next chunk of one sequence. `state` starts as a copy of `calibration.state`."""
        return self.threshold.flag_rows(scores, self.calibration, state) | self.flag_excursions(limit_ratios, state)

    def flag_excursions(self, limit_ratios: np.ndarray, state: Arrays) -> np.ndarray:
        """Return the flags that the static limits alone raise in the next chunk of one sequence."""
        limits = self.calibration.limits
        return limits.flag_rows(limit_ratios, state) if limits else np.zeros(len(limit_ratios), bool)

    def flag_sequences(self, scores: np.ndarray, values: Sequences) -> np.ndarray:
        """Return the flags of whole sequences, each of which is one chunk."""
        flags = self.threshold.flag_sequences(values.with_values(scores), self.calibration)
        if not self.calibration.limits:
            return flags
        return flags | values.map(lambda rows: self.flag_excursions(self.compute_limit_ratios(rows), {})).values


@dataclass(frozen=True)
class Pipeline:
    """The pipeline of one entity, from raw rows to flags. `PipelineStream` feeds it a chunk at a time."""

    channels: tuple[str, ...]
    scaler: Scaler
    model: Model
    alarm_stage: AlarmStage
    context_rows: int  # the leading rows of a sequence that a sweep does not evaluate
    training_tail: np.ndarray | None  # the last `model.warmup` training rows, scaled

    @classmethod
    def fit(cls, spec: RunSpec, raw_entity: Entity) -> tuple["Pipeline", "ScoredEntity"]:
        """Fit on the training rows of `raw_entity`. Also returns the entity's validation scores and notes."""
        entity = spec.preprocessor(raw_entity)
        context_rows = int(count_context_rows(replace(entity, continues_training=False)).max())
        if spec.model.streams:  # its training errors do not depend on the test rows, so skip these
            test = Sequences.from_arrays([max(entity.train, key=len)[: spec.model.warmup + 1]])
            entity = replace(entity, test=test, labels=None, causes={}, continues_training=True)
        model, fit = spec.create_fitter().fit_entity(entity, spec.seed)
        builder = PipelineBuilder([entity], [fit], spec.score_warmup)
        (alarm_stage,), (scored,) = builder.build_stages(spec.scoring, spec.threshold), builder.score(spec.scoring)
        scaler, tail = spec.preprocessor.scaler(raw_entity), get_training_tail(entity, model.warmup)
        return cls(entity.channels, scaler, model, alarm_stage, context_rows, tail), scored

    @property
    def delay(self) -> float:
        """The number of later rows that must arrive before a row has its score."""
        return self.model.lookahead + self.alarm_stage.scoring.kernel.lookahead

    def require_streaming(self) -> None:
        if not self.model.streams:
            name = type(self.model).__name__
            raise InputError(f"{name} needs whole sequences (its delay is {self.delay:g} rows), so it cannot stream")


@dataclass(frozen=True)
class ScoredEntity:
    """One entity's scores. `entity` and `fit` hold the evaluated test rows only."""

    entity: Entity
    fit: Fit
    scores: Scores
    inputs: ThresholdInputs

    @property
    def validation_values(self) -> np.ndarray:
        """The scaled values of the rows that have a validation score."""
        values = self.entity.train.drop_first_rows(self.scores.channels.rows.validation_skip).values
        return values[len(values) - self.scores.validation.rows :]

    def sum_channel_scores(self, start: int, stop: int) -> np.ndarray:
        """Return each scored channel's scores, summed over these test rows. Requires `fit.per_channel`."""
        return self.scores.sum_column_scores(start, stop).reshape(len(self.entity.scored), -1).sum(1)


class PipelineBuilder:
    """Fits scoring functions and thresholds to one seed's errors on a dataset.

    It keeps the latest scores, so iterating over thresholds within scoring functions computes nothing twice.
    """

    def __init__(self, entities: Sequence[Entity], fits: Sequence[Fit], score_warmup: bool) -> None:
        """`entities` are preprocessed. Without `score_warmup`, the warm-up errors in `fits` must be filled in."""
        self.score_warmup = score_warmup
        self.entities = list(map(drop_context_rows, entities))
        self.fits = [
            replace(fit, test=fit.test.drop_first_rows(count_context_rows(entity)))
            for entity, fit in zip(entities, fits)
        ]
        self.truths = list(map(GroundTruth.from_entity, self.entities))
        self._unsmoothed: dict[Scoring, list[ChannelScores]] = {}
        self._scored: dict[Scoring, list[ScoredEntity]] = {}

    def score(self, scoring: Scoring) -> list[ScoredEntity]:
        if scoring not in self._scored:
            self._scored = {}
            parts = zip(self.entities, self.fits, self.truths, self._score_unsmoothed(scoring.unsmoothed))
            self._scored[scoring] = [self._smooth_scores(scoring, *part) for part in parts]
        return self._scored[scoring]

    def build_stages(self, scoring: Scoring, threshold: Threshold) -> list[AlarmStage]:
        scored_entities = self.score(scoring)
        calibrations = threshold.calibrate_entities([scored.inputs for scored in scored_entities])
        return [
            AlarmStage(scored.entity.scored, scoring, scored.scores.channels.statistics, threshold, calibration)
            for scored, calibration in zip(scored_entities, calibrations)
        ]

    def _score_unsmoothed(self, scoring: Scoring) -> list[ChannelScores]:
        if scoring not in self._unsmoothed:
            self._unsmoothed = {}
            self._unsmoothed[scoring] = [
                ChannelScores(scoring, fit.train, fit.test, self._select_rows(entity, fit))
                for entity, fit in zip(self.entities, self.fits)
            ]
        return self._unsmoothed[scoring]

    def _select_rows(self, entity: Entity, fit: Fit) -> RowSelection:
        split = entity.training.validation_start, entity.validation_start_index is not None
        if self.score_warmup:
            skip = 0 if fit.output == "errors" else fit.warmup
            return RowSelection(*split, train_skip=skip, validation_skip=skip, test_skip=skip)
        validation_skip = min(entity.context_rows, int(entity.train.lengths[-1]) // 2)
        return RowSelection(*split, train_skip=fit.warmup, validation_skip=validation_skip)

    def _smooth_scores(
        self, scoring: Scoring, entity: Entity, fit: Fit, truth: GroundTruth, channel_scores: ChannelScores
    ) -> ScoredEntity:
        scores = Scores(channel_scores, scoring.kernel)
        inputs = ThresholdInputs(
            scores=scores.test,
            truth=truth,
            get_validation_scores=lambda: scores.validation,
            gaussian_channels=fit.test.values.shape[1] * scoring.is_gaussian,
            errors=fit.test,
            values=entity.test,
            train_values=entity.train,
            scored=entity.scored,
            warmup=fit.warmup * self.score_warmup,
            discrete=bool(entity.anomaly_types),
            scoring=scoring,
        )
        return ScoredEntity(entity, fit, scores, inputs)
