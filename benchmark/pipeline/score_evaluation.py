"""`benchmark.evaluate`: the metrics of scores that were computed elsewhere."""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from benchmark.core.exceptions import InputError
from benchmark.core.frames import align_rows, to_values
from benchmark.core.ground_truth import GroundTruth
from benchmark.core.labels import parse_labels
from benchmark.core.sequences import Sequences
from benchmark.core.settings import VusBuffer, validate_value
from benchmark.metrics.evaluator import MetricEvaluator, MetricValues
from benchmark.pipeline.components import build_option
from benchmark.thresholds.base import Threshold, ThresholdInputs
from benchmark.thresholds.label_free import Fixed


def evaluate(
    scores: ArrayLike,
    labels: ArrayLike,
    threshold: str | float | Threshold = "top_k",
    vus_buffer: int = 100,
    *,
    lengths: ArrayLike | None = None,
    validation: ArrayLike | None = None,
    gaussian_channels: int = 0,
) -> MetricValues:
    """Return every detection metric by name. An undefined one is absent, and `.missing` gives the reason.

    Args:
        scores: One score a row; higher is more anomalous.
        labels: One label a row: 0 and 1, booleans, or words such as Normal and Attack. Two pandas objects are
            matched by their index.
        threshold: A threshold, its name, or a number above which a row is flagged.
        vus_buffer: The widest tolerance of VUS-PR and VUS-ROC, in rows.
        lengths: The row count of each sequence, if the rows are several separate recordings.
        validation: Scores of normal rows, which `val_max`, `val_quantile` and `auto` need.
        gaussian_channels: The number of Gaussian channel scores summed in each score, which tail-p needs.
    """
    score_values = _read_column("scores", scores)
    label_values = parse_labels(align_rows(labels, scores, "labels", "scores"))
    if len(score_values) != len(label_values):
        raise InputError(f"{len(score_values)} scores for {len(label_values)} labels")
    bounds = np.cumsum(np.append(0, len(score_values) if lengths is None else lengths))
    if bounds[-1] != len(score_values) or (np.diff(bounds) < 1).any():
        raise InputError(f"lengths must be positive and add up to the {len(score_values)} rows")
    if isinstance(threshold, str):
        rule = build_option("threshold", threshold)
    elif isinstance(threshold, Threshold):
        rule = threshold
    else:
        rule = Fixed(validate_value("threshold", threshold, Annotated[float, Field(ge=-np.inf)]))
    truth = GroundTruth(Sequences(label_values, bounds))
    get_validation = (
        None if validation is None else lambda: Sequences.from_arrays([_read_column("validation", validation)])
    )
    inputs = ThresholdInputs(score_values, truth, get_validation, gaussian_channels)
    (result,) = rule.calibrate_entities([inputs])
    alarms = rule.flag_sequences(truth.labels.with_values(score_values), result) if result.state else result.alarms
    evaluator = MetricEvaluator(inputs.sorted_scores, validate_value("vus_buffer", vus_buffer, VusBuffer))
    return evaluator.evaluate_threshold(result.value, result.per_metric, alarms).metrics


def _read_column(name: str, column: ArrayLike) -> np.ndarray:
    if np.shape(column)[1:] not in ((), (1,)) or not np.ndim(column) or not np.size(column):
        raise InputError(f"{name} must hold one value a row, not an array of shape {np.shape(column)}")
    values = to_values(column)
    if len(nan_rows := np.flatnonzero(np.isnan(values))):
        raise InputError(f"{name} hold {len(nan_rows)} NaN values, the first in row {nan_rows[0]}")
    return values.ravel()
