"""Per-sequence outcomes and detection delay (Correia et al. 2024). Only a sequence's first alarm counts."""

from dataclasses import dataclass

import numpy as np

from benchmark.core.ground_truth import GroundTruth
from benchmark.metrics.diagnosis import ChannelScoreSum


@dataclass(frozen=True)
class SequenceOutcome:
    """The classification of one test sequence."""

    verdict: str  # TP, FP, FP_premature, TN or FN
    alarm_row: int | None  # index into all test rows
    onset_row: int  # index of the first anomalous row, or the sequence's exclusive stop
    delay_s: float | None  # None for a nominal sequence


def classify_sequences(scores: np.ndarray, truth: GroundTruth, level: float, lookahead: float) -> list[SequenceOutcome]:
    """Return the outcome of each test sequence.

    Args:
        scores: One score for each row of `truth`.
        truth: The labels, sequence bounds and sampling rate.
        level: A score at or above this value raises an alarm.
        lookahead: Rows until an alarm is known. That time is capped at the end of the sequence.
    """
    alarms = truth.labels.with_values(scores > np.nextafter(level, -np.inf))
    outcomes = []
    for flags, onset, offset in zip(alarms, truth.onsets.tolist(), alarms.bounds.tolist()):
        length = len(flags)
        alarm = int(flags.argmax()) if flags.any() else None
        if onset == length:
            verdict, delay = "TN" if alarm is None else "FP", None
        elif alarm is None:
            verdict, delay = "FN", (length - onset) / truth.rate_hz
        else:
            verdict = "TP" if alarm >= onset else "FP_premature"
            delay = abs(min(alarm + lookahead, length) - onset) / truth.rate_hz
        outcomes.append(SequenceOutcome(verdict, None if alarm is None else offset + alarm, offset + onset, delay))
    return outcomes


def compute_online_metrics(
    outcomes: list[SequenceOutcome], truth: GroundTruth, sum_channel_scores: ChannelScoreSum | None
) -> dict[str, float]:
    """Return `delay_s`, `sequence_f1_offline` and, given channel scores and causes, `root_cause_precision`."""
    faulty = [outcome for outcome in outcomes if outcome.delay_s is not None]
    alarmed = [outcome for outcome in outcomes if outcome.alarm_row is not None]
    detected_count = sum(outcome.verdict != "FN" for outcome in faulty)
    metrics = {
        "delay_s": float(np.mean([outcome.delay_s or 0 for outcome in faulty])),
        "sequence_f1_offline": 2 * detected_count / (len(alarmed) + len(faulty)),
    }
    if sum_channel_scores and truth.causes:
        correct_count = sum(
            sum_channel_scores(row, row + 1).argmax() in truth.causes.get(outcome.onset_row, ())
            for outcome in alarmed
            if outcome.verdict == "TP" and (row := outcome.alarm_row) is not None
        )
        metrics["root_cause_precision"] = correct_count / max(len(alarmed), 1)
    return metrics
