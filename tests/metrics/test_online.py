import numpy as np
import pytest

from benchmark.core.ground_truth import GroundTruth
from benchmark.core.sequences import Sequences
from benchmark.datasets.path import parse_label
from benchmark.metrics.evaluator import MetricEvaluator
from benchmark.thresholds.base import ThresholdInputs
from benchmark.thresholds.label_free import ValidationMax
from benchmark.thresholds.labelled import BestF
from tests.helpers import load_reference


def make_threshold_inputs(parts, onsets, rate=1, validation=None, causes=None):
    labels = Sequences.from_arrays(
        np.arange(len(part)) >= (np.inf if at is None else at) for part, at in zip(parts, onsets)
    )
    return ThresholdInputs(
        np.concatenate(parts), GroundTruth(labels, causes or {}, ("any",) * len(parts), rate), lambda: validation
    )


def evaluate_best_f1(inputs):
    threshold = BestF().compute(inputs)
    return (
        MetricEvaluator(inputs.sorted_scores)
        .evaluate_threshold(threshold.value, threshold.per_metric)
        .metrics["sequence_f1"]
    )


def sum_channels(scores):
    return np.array(scores, float).reshape(len(scores), -1).sum(1)


@pytest.mark.parametrize("case", load_reference("path_online"), ids=lambda case: case["name"])
def test_outcomes_and_delays_match_the_authors(case):
    expected, at = case["expected"], case["expected"]["at_unsupervised"]
    onsets = [parse_label(item["file_name"], case["original_rate_hz"] // case["rate_hz"])[1] for item in case["test"]]
    assert [onset or 0 for onset in onsets] == expected["start_steps"]
    validation = Sequences.from_arrays(map(sum_channels, case["validation_scores"]))
    inputs = make_threshold_inputs(
        [sum_channels(item["scores"]) for item in case["test"]], onsets, case["rate_hz"], validation
    )
    threshold = ValidationMax().compute(inputs)
    assert threshold.value == pytest.approx(expected["unsupervised_threshold"], abs=1e-9)
    result = MetricEvaluator(inputs.sorted_scores).evaluate_threshold(
        threshold.value, lookahead=case["window"] * case["reverse_window_penalty"]
    )
    assert [outcome.verdict for outcome in result.outcomes] == at["outcomes"]
    assert [outcome.delay_s for outcome in result.outcomes] == pytest.approx(at["delays_s"], abs=1e-9)
    names = "sequence_precision", "sequence_recall", "sequence_f1", "sequence_f1_offline", "delay_s"
    expected_values = [at[key] for key in ("precision", "recall", "f1", "offline_f1", "mean_delay_s")]
    if at["mean_delay_s"] is None:  # without an anomaly the authors report 0; here the metrics are missing
        assert {result.metrics.missing[name] for name in names} == {"no anomalous row"}
    else:
        assert [result.metrics[name] for name in names] == pytest.approx(expected_values, abs=1e-9)
    if "at_best" in expected:
        best = evaluate_best_f1(inputs)
        assert best == pytest.approx(expected["at_best"]["f1"], abs=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_the_best_threshold_is_exact(seed):
    rng = np.random.default_rng(seed)
    parts = list(rng.integers(0, 40, (9, 6)).astype(float))
    inputs = make_threshold_inputs(parts, [None, None, None, None, 0, 0, 2, 3, 5])
    evaluator = MetricEvaluator(inputs.sorted_scores)
    verdicts = [
        [outcome.verdict[:2] for outcome in evaluator.evaluate_threshold(threshold).outcomes] for threshold in range(41)
    ]
    best = max(2 * item.count("TP") / (2 * item.count("TP") + item.count("FP") + item.count("FN")) for item in verdicts)
    assert evaluate_best_f1(inputs) == pytest.approx(best)


def test_false_alarms_count_against_root_cause_precision():
    inputs = make_threshold_inputs([np.array([0.0, 9])] * 3, [None, 1, 1], causes={3: (0,), 5: (1,)})
    evaluator = MetricEvaluator(inputs.sorted_scores, sum_channel_scores=lambda start, stop: np.array([2.0, 1]))
    assert evaluator.evaluate_threshold(5).metrics["root_cause_precision"] == pytest.approx(1 / 3)
