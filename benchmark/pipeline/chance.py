"""The metrics of detectors that have no skill, which every table shows beside the real ones."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from benchmark.core.entity import Entity
from benchmark.core.ground_truth import GroundTruth
from benchmark.metrics.columns import MetricColumns, average_columns, collect_columns
from benchmark.metrics.evaluator import MetricEvaluator
from benchmark.pipeline.context import drop_context_rows
from benchmark.pipeline.evaluation import get_vus_buffer
from benchmark.pipeline.spec import RunSpec
from benchmark.thresholds.base import ThresholdInputs
from benchmark.thresholds.labelled import BestF, TopK

DRAW_COUNT = 5


def compute_chance_metrics(entities: Sequence[Entity], spec: RunSpec) -> dict[str, MetricColumns]:
    """Return each entity's metrics for an alarm that is `always_on`, and for random scores at `top_k` and `best_f`."""
    rows = defaultdict(list)
    for entity in map(drop_context_rows, entities):
        draws = defaultdict(list)
        for baseline, metrics in _evaluate_baselines(entity, spec):
            draws[baseline].append(metrics)
        for baseline, metrics_by_draw in draws.items():
            rows[baseline].append(average_columns(collect_columns(metrics_by_draw)))
    return {baseline: collect_columns(entity_rows) for baseline, entity_rows in rows.items()}


def _evaluate_baselines(entity: Entity, spec: RunSpec) -> Iterator[tuple[str, dict[str, float]]]:
    truth, rng, vus_buffer = GroundTruth.from_entity(entity), np.random.default_rng(0), get_vus_buffer(entity, spec)
    constant_scores = ThresholdInputs(np.ones(entity.test.rows), truth).sorted_scores
    yield (
        "always_on",
        MetricEvaluator(constant_scores, vus_buffer, None, spec.user_metrics).evaluate_threshold(0).metrics,
    )
    for _ in range(DRAW_COUNT):
        inputs = ThresholdInputs(rng.random(entity.test.rows), truth)
        evaluator = MetricEvaluator(
            inputs.sorted_scores, vus_buffer, lambda *_: rng.random(len(entity.scored)), spec.user_metrics
        )
        for baseline, threshold in ("top_k", TopK()), ("best_f", BestF()):
            result = threshold.compute(inputs)
            yield baseline, evaluator.evaluate_threshold(result.value, result.per_metric).metrics
