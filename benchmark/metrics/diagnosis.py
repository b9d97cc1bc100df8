"""Diagnosis metrics: whether the highest-scoring channels are an event's causes (Garg et al. 2021)."""

from collections.abc import Callable

import numpy as np

from benchmark.core.ground_truth import GroundTruth

ChannelScoreSum = Callable[[int, int], np.ndarray]  # (start, stop) -> each channel's score, summed over those rows


def rank_channels(sum_channel_scores: ChannelScoreSum, truth: GroundTruth) -> dict[int, list[int]]:
    """Return the channel indices by descending score for each event with known causes, keyed by its first row."""
    totals = {
        int(start): sum_channel_scores(start, stop) for start, stop in zip(*truth.events) if truth.causes.get(start)
    }
    return {
        start: [] if np.isnan(total).any() else np.argsort(-total, kind="stable").tolist()
        for start, total in totals.items()
    }


def compute_diagnosis_metrics(rankings: dict[int, list[int]], truth: GroundTruth) -> dict[str, float]:
    """Return `rc_top3`, `hitrate_100` and `hitrate_150`, averaged over the events that `rank_channels` ranked."""
    events = [(ranking, set(truth.causes[start])) for start, ranking in rankings.items()]

    def compute_hit_rate(percent: int) -> float:
        fractions = [
            len(causes & {*ranking[: len(causes) * percent // 100]}) / len(causes) for ranking, causes in events
        ]
        return float(np.mean(fractions))

    rc_top3 = float(np.mean([not causes.isdisjoint(ranking[:3]) for ranking, causes in events]))
    return {"rc_top3": rc_top3, "hitrate_100": compute_hit_rate(100), "hitrate_150": compute_hit_rate(150)}
