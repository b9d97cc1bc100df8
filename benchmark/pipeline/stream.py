"""A fitted pipeline applied to one sequence, a chunk at a time and in constant memory."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from benchmark.core.sequences import Sequences
from benchmark.pipeline.context import pad_with_context
from benchmark.pipeline.pipeline import Pipeline
from benchmark.preprocessing.preprocessor import fill_forward


@dataclass(frozen=True)
class Readings:
    """One entry for each row whose score has become known, starting at row `first_row` of the sequence.

    Attributes:
        score: The anomaly score, or -inf for a row at the start of a sequence that could not be scored.
        alarm: Whether the score exceeds the threshold or a sensor leaves its static limits.
        channel_scores: Each scored channel's part of the score [row, scored channel]; zeros if the model has none.
        limit_ratios: [row, scored channel]. Above 1, the sensor is outside its static limits.
        values: The rows as they were given [row, channel], with NaN where a value is missing.
    """

    first_row: int
    score: np.ndarray
    alarm: np.ndarray
    channel_scores: np.ndarray
    limit_ratios: np.ndarray
    values: np.ndarray


class PipelineStream:
    """Gives each row that a sweep evaluates the score and flag that the sweep gives it.

    A sweep starts its scoring function after the context rows. So those of them that lie past the model's warm-up are
    scored by a second, temporary copy of the alarm stage. All that changes is in `state`: nested dictionaries of arrays
    and numbers.
    """

    def __init__(self, pipeline: Pipeline, continues_training: bool = False) -> None:
        """With `continues_training`, the sequence directly follows the training rows, which are then its context."""
        self.pipeline, self.kernel = pipeline, pipeline.alarm_stage.scoring.kernel
        self.scored = np.array(pipeline.alarm_stage.scored)
        tail = pipeline.training_tail if continues_training else None
        no_rows = np.empty((0, len(pipeline.channels)), np.float32)
        context_rows = pipeline.context_rows if tail is None else 0
        self.state: dict[str, Any] = {
            "row_count": 0,
            "error_count": 0,
            "last_values": pipeline.scaler.fill,
            "model_rows": no_rows
            if tail is None
            else tail,  # `model.warmup` rows, then the rows that have no error yet
            "pending_ratios": np.empty((0, len(self.scored))),
            "pending_values": np.empty((0, len(pipeline.channels))),
            "main": self._start_scoring(context_rows),
        }
        if pipeline.model.warmup < context_rows:
            self.state["context"] = self._start_scoring(pipeline.model.warmup)

    def process_chunk(self, raw_values: np.ndarray, last: bool = False) -> Readings:
        """Take unscaled rows [row, channel]. The readings lag by `pipeline.delay` rows until `last` flushes them."""
        pipeline, state = self.pipeline, self.state
        values = pipeline.scaler(raw_values)
        fill_forward(values, state["last_values"])
        if len(values):
            state["last_values"] = values[-1].copy()
        first_row = state["row_count"] - len(state["pending_ratios"])
        limit_ratios = np.concatenate([state["pending_ratios"], pipeline.alarm_stage.compute_limit_ratios(values)])
        errors = self._compute_errors(values, last)
        readings = self._score_errors(state["main"], errors, first_row, limit_ratios, last)
        if "context" in state:
            context = self._score_errors(state["context"], errors, first_row, limit_ratios, last)
            rows = slice(state["main"]["start_row"] - first_row)
            for name in "score", "alarm", "channel_scores":
                getattr(readings, name)[rows] = getattr(context, name)[rows]
            if len(readings.score) >= rows.stop:
                del state["context"]
        state["row_count"] += len(values)
        state["error_count"] += len(errors)
        state["pending_ratios"] = limit_ratios[len(readings.score) :]
        raw_values = (
            np.concatenate([state["pending_values"], raw_values]) if len(state["pending_values"]) else raw_values
        )
        state["pending_values"] = raw_values[len(readings.score) :].copy()
        return replace(readings, values=raw_values[: len(readings.score)])

    def _start_scoring(self, start_row: int) -> dict[str, Any]:
        stage = self.pipeline.alarm_stage
        return {
            "start_row": start_row,
            "scoring": stage.scoring.start_sequence(stage.statistics),
            "threshold": deepcopy(stage.calibration.state),
            "unscored": {},  # the limits' state in the rows before `start_row`
            "score_buffer": self.kernel.create_buffer(),
            "channel_buffer": self.kernel.create_buffer(len(self.scored)),
        }

    def _compute_errors(self, values: np.ndarray, last: bool) -> np.ndarray:
        """Return the errors of all rows for which the model has seen `model.lookahead` later rows."""
        model, state = self.pipeline.model, self.state
        if state["row_count"] or not len(values):
            rows = np.concatenate([state["model_rows"], values])
        else:
            rows = pad_with_context(state["model_rows"], values, model.warmup)
        row_count = max(len(rows) - model.warmup - (0 if last else int(model.lookahead)), 0)
        state["model_rows"], position = rows[row_count:].copy(), state["error_count"]

        def compute_rows(model_rows: np.ndarray, first_row: int, count: int) -> np.ndarray:
            series = Sequences(model_rows, np.array([0, len(model_rows)]))
            return model.all_errors(series, self.pipeline.alarm_stage.scored, first_row).values[model.warmup :][:count]

        # As in `fill_warmup_errors`, the rows of the warm-up are numbered from the start of their context.
        head_count, parts = min(max(model.warmup - position, 0), row_count), []
        if head_count:
            head = rows[: model.warmup + head_count + int(model.lookahead)] if model.streams else rows
            parts.append(compute_rows(head, position, head_count))
        if row_count > head_count:
            parts.append(compute_rows(rows[head_count:], position + head_count - model.warmup, row_count - head_count))
        return np.concatenate(parts) if parts else np.empty((0, 0), np.float32)

    def _score_errors(
        self, state: dict[str, Any], errors: np.ndarray, first_row: int, limit_ratios: np.ndarray, last: bool
    ) -> Readings:
        """Apply the alarm stage, whose `state` starts at row `state["start_row"]` of the sequence."""
        model, stage, position = self.pipeline.model, self.pipeline.alarm_stage, self.state["error_count"]
        row_count = len(errors) + last * self.kernel.lookahead
        scores, channel_scores = np.zeros(row_count), np.zeros((row_count, len(self.scored)))
        if (skip := max(state["start_row"] - position, 0)) < len(errors):
            columns = stage.scoring.transform(errors[skip:], state["scoring"])
            scores[skip : len(errors)] = stage.scoring.combine(columns)
            if model.per_channel and columns.shape[1] == len(self.scored) * model.errors_per_channel:
                channel_scores[skip : len(errors)] = columns.reshape(len(columns), len(self.scored), -1).sum(2)
        in_sequence = slice(max(self.kernel.lookahead - position, 0), None)
        scores = self.kernel.smooth_chunk(scores, state["score_buffer"])[in_sequence]
        channel_scores = self.kernel.smooth_chunk(channel_scores, state["channel_buffer"])[in_sequence]
        limit_ratios, unscored_count = limit_ratios[: len(scores)], max(state["start_row"] - first_row, 0)
        alarms = stage.flag_rows(scores[unscored_count:], limit_ratios[unscored_count:], state["threshold"])
        if unscored_count:
            scores[:unscored_count], channel_scores[:unscored_count] = -np.inf, 0
            alarms = np.concatenate([stage.flag_excursions(limit_ratios[:unscored_count], state["unscored"]), alarms])
        return Readings(first_row, scores, alarms, channel_scores, limit_ratios, np.empty(0))
