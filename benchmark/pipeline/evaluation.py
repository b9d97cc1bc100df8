"""A dataset's metrics for one seed's fits, under any scoring function and threshold."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from benchmark.core.entity import Entity
from benchmark.metrics.columns import average_columns, collect_columns
from benchmark.metrics.evaluator import EntityResult, MetricEvaluator
from benchmark.pipeline.context import list_evaluated_rows
from benchmark.pipeline.fitting import Fit
from benchmark.pipeline.pipeline import PipelineBuilder, ScoredEntity
from benchmark.pipeline.spec import RunSpec
from benchmark.scoring.base import Scoring
from benchmark.thresholds.base import Threshold


@dataclass(frozen=True)
class Result:
    """The outcome of one run on one dataset.

    Attributes:
        metrics: Each metric's mean over the entities on which it is defined.
        missing: For each metric that is undefined on some or all entities, the reason.
        per_entity: Each metric's value, and `threshold`, for each entity; None where it is undefined.
        lookahead: The number of later rows that an alarm depends on; infinite if it needs the whole sequence.
        uses_labels: Whether the threshold read the test labels.
        events: For each event with known causes: `entity`, first `row`, `causes`, and the three `top` channels.
        by_kind: On discrete sequences, the count of each outcome by anomaly type.
    """

    metrics: dict[str, float] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    per_entity: dict[str, list[float | None]] = field(default_factory=dict)
    lookahead: float = 0
    uses_labels: bool = False
    events: list[dict[str, Any]] = field(default_factory=list)
    by_kind: dict[str, dict[str, float]] = field(default_factory=dict)


class DatasetEvaluator:
    """Evaluates the `fits` of `spec.model` on the preprocessed `entities`."""

    def __init__(self, spec: RunSpec, entities: Sequence[Entity], fits: Sequence[Fit]) -> None:
        self.spec, self.entities, self.fits = spec, entities, fits
        self.builder = PipelineBuilder(entities, fits, spec.score_warmup)
        self._evaluators: dict[Scoring, list[MetricEvaluator]] = {}

    def evaluate_pair(self, scoring: Scoring, threshold: Threshold) -> Result:
        if scoring not in self._evaluators:
            self._evaluators = {}
            self._evaluators[scoring] = list(map(self._create_evaluator, self.builder.score(scoring)))
        evaluators, stages = self._evaluators[scoring], self.builder.build_stages(scoring, threshold)
        lookahead = max(fit.lookahead for fit in self.fits) + scoring.kernel.lookahead + threshold.lookahead
        results = [
            evaluator.evaluate_threshold(
                stage.calibration.value,
                stage.calibration.per_metric,
                None if stage.is_single_value else stage.flag_sequences(scored.inputs.scores, scored.entity.test),
                lookahead,
            )
            for evaluator, stage, scored in zip(evaluators, stages, self.builder.score(scoring))
        ]
        columns = collect_columns([result.metrics for result in results])
        metrics = average_columns(columns) | {"fit_s": sum(fit.fit_s for fit in self.fits)}
        if losses := [loss for fit in self.fits if (loss := fit.validation_loss) is not None]:
            metrics["validation_loss"] = fmean(losses)
        return Result(
            metrics=metrics,
            missing=self._describe_missing(results),
            per_entity=columns | {"threshold": [stage.calibration.value for stage in stages]},
            lookahead=lookahead,
            uses_labels=threshold.uses_labels,
            events=self._list_events(evaluators),
            by_kind=self._count_outcomes(results),
        )

    def _create_evaluator(self, scored: ScoredEntity) -> MetricEvaluator:
        return MetricEvaluator(
            scored.inputs.sorted_scores,
            get_vus_buffer(scored.entity, self.spec),
            scored.sum_channel_scores if scored.fit.per_channel else None,
            self.spec.user_metrics,
        )

    def _describe_missing(self, results: list[EntityResult]) -> dict[str, str]:
        entity_names: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for entity, result in zip(self.entities, results):
            for metric, reason in result.metrics.missing.items():
                entity_names[metric][reason].append(entity.name)
        return {
            metric: "; ".join(f"{reason} in {', '.join(names)}" for reason, names in by_reason.items())
            for metric, by_reason in entity_names.items()
        }

    def _list_events(self, evaluators: list[MetricEvaluator]) -> list[dict[str, Any]]:
        events = []
        for source, entity, evaluator in zip(self.entities, self.builder.entities, evaluators):
            source_rows = list_evaluated_rows(source) if evaluator.channel_rankings else np.empty(0)
            for start, ranking in evaluator.channel_rankings.items():
                causes = [entity.channels[channel] for channel in entity.causes[start]]
                top = [entity.channels[entity.scored[index]] for index in ranking[:3]]
                events.append({"entity": entity.name, "row": int(source_rows[start]), "causes": causes, "top": top})
        return events

    def _count_outcomes(self, results: list[EntityResult]) -> dict[str, dict[str, float]]:
        by_type = defaultdict(list)
        for entity, result in zip(self.entities, results):
            for anomaly_type, outcome in zip(entity.anomaly_types, result.outcomes):
                by_type[anomaly_type].append(outcome)
        counts: dict[str, dict[str, float]] = {}
        for anomaly_type, outcomes in sorted(by_type.items()):
            counts[anomaly_type] = {"sequences": len(outcomes), **Counter(outcome.verdict for outcome in outcomes)}
            if outcomes[0].delay_s is not None:
                counts[anomaly_type]["delay_s"] = fmean(outcome.delay_s or 0 for outcome in outcomes)
        return counts


def get_vus_buffer(entity: Entity, spec: RunSpec) -> int:
    return spec.vus_buffer if entity.vus_buffer is None else entity.vus_buffer
