"""Scoring functions, thresholds and metrics."""

import subprocess
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np
import plain_evaluation
from measuring import MSL, SKAB, SWAT, Shape, format_number, run_in_subprocess, time_call

import benchmark
from benchmark.core.ground_truth import GroundTruth
from benchmark.core.sequences import Sequences
from benchmark.datasets.synthetic import Synthetic
from benchmark.metrics.sorted_scores import SortedScores
from benchmark.metrics.vus import compute_vus
from benchmark.pipeline.components import build_component
from benchmark.pipeline.evaluation import DatasetEvaluator
from benchmark.pipeline.fitting import Fit
from benchmark.pipeline.spec import RunSpec, get_incompatibility
from benchmark.ranking.tables import Table
from benchmark.thresholds.base import ThresholdInputs
from benchmark.thresholds.labelled import BestF

TSB_AD = """
import sys, time, numpy as np
from TSB_AD.evaluation.basic_metrics import generate_curve
scores, labels = np.load(sys.argv[1])
started = time.perf_counter()
*_, roc, pr = generate_curve(labels.astype(int), scores, 100)
print(time.perf_counter() - started, roc, pr)
"""


def _time_evaluation(shape: Shape, repeat_count: int, plain: bool) -> float:
    """The scaled signals serve as errors, repeated `repeat_count` times."""
    scorings = [
        build_component(shape.load_settings("scoring", name)) for name in ("error", "gauss_s", "gauss_d", "gauss_d_k")
    ]
    thresholds = [
        build_component(shape.load_settings("threshold", name)) for name in ("top_k", "best_f", "tail_p_best")
    ]
    spec = replace(RunSpec.from_components(Synthetic(), "raw_signal"), score_warmup=True, vus_buffer=100)
    entities, fits = [], []
    for entity in shape.simulate_entities():
        train, test = (
            Sequences.from_arrays([side.values[:, entity.scored]] * repeat_count).join_all()
            for side in (entity.train, entity.test)
        )
        entities.append(
            type(entity)(
                entity.name, entity.channels[: len(entity.scored)], train, test, np.tile(entity.labels, repeat_count)
            )
        )
        fits.append(Fit(train, test, "errors", 99, 0, True, 0, "cpu", []))

    def run_ours() -> None:
        evaluator = DatasetEvaluator(spec, entities, fits)
        for scoring in scorings:
            for threshold in thresholds:
                if not get_incompatibility("errors", scoring, threshold):
                    evaluator.evaluate_pair(scoring, threshold)

    def run_plain() -> None:
        for entity in entities:
            sides = entity.train.values, entity.test.values
            plain_evaluation.evaluate(*sides, entity.labels, scorings[-1].window, scorings[-1].sigma)

    benchmark.evaluate([0, 1], [0, 1])  # loads compiled code
    return time_call(run_plain if plain else run_ours, 1 if plain or repeat_count > 1 else 3)


def measure_evaluation(arguments: Namespace) -> Table:
    rows = []
    for shape, repeat_count in (SKAB, 1), (MSL, 1), (SWAT, 1), (SWAT, 10):
        our_s, memory = run_in_subprocess(_time_evaluation, shape, repeat_count, False)
        plain_s = run_in_subprocess(_time_evaluation, shape, repeat_count, True)[0] if repeat_count == 1 else None
        compared = [format_number(plain_s), format_number(plain_s / our_s, "×")] if plain_s else ["", ""]
        rows.append(
            [
                shape.dataset + f" × {repeat_count}" * (repeat_count > 1),
                format_number(our_s),
                *compared,
                f"{memory:.1f}",
            ]
        )
    return Table(
        "Four scoring functions × three thresholds", ["shape", "ours, s", "plain, s", "ratio", "peak GB"], rows
    )


def measure_vus(arguments: Namespace) -> Table:
    (entity,) = Shape("skab", 1, 1, 100, 100_000).simulate_entities()
    scores = np.random.default_rng(0).random(100_000) + 0.3 * entity.labels

    def run_ours() -> dict[str, float]:
        return compute_vus(SortedScores(scores, GroundTruth.from_entity(entity)), 100)

    metrics, our_s = run_ours(), time_call(run_ours, 5)
    rows = [["ours", format_number(our_s), f"{metrics['vus_roc']:.10f}", f"{metrics['vus_pr']:.10f}", ""]]
    if arguments.tsb_ad:
        np.save(path := Path(arguments.work_directory, "vus.npy"), [scores, entity.labels])
        plain_s, roc, pr = map(float, subprocess.check_output([arguments.tsb_ad, "-c", TSB_AD, path]).split()[-3:])
        rows.append(
            ["TSB-AD", format_number(plain_s), f"{roc:.10f}", f"{pr:.10f}", format_number(plain_s / our_s, "×")]
        )
    return Table("VUS on 100,000 rows with buffer 100", ["", "s", "VUS-ROC", "VUS-PR", "ratio"], rows)


def measure_best_threshold(arguments: Namespace) -> Table:
    rng, sequences, steps = np.random.default_rng(0), 1200, 2500
    onsets = np.where(rng.random(sequences) < 0.08, rng.integers(steps, size=sequences), steps)
    labels = np.arange(steps) >= onsets[:, None]
    scores = rng.normal(size=labels.shape) + labels
    kinds = tuple("normal" if onset == steps else "fault" for onset in onsets)
    truth = GroundTruth(Sequences.from_arrays(labels), anomaly_types=kinds, rate_hz=2)
    our_s = time_call(lambda: BestF().compute(ThresholdInputs(scores.ravel(), truth)), 3)

    def evaluate_percentile() -> list[bool]:
        return [
            (flags := sequence_scores >= 4).any() and flags.argmax() >= onset
            for sequence_scores, onset in zip(scores, onsets)
        ]

    plain_s = 10_001 * time_call(evaluate_percentile, 3)
    row = [
        "1,200 sequences of 2,500 steps",
        format_number(our_s),
        format_number(plain_s),
        format_number(plain_s / our_s, "×"),
    ]
    return Table("The best sequence threshold", ["", "ours, s", "10,001 percentiles, s", "ratio"], [row])
