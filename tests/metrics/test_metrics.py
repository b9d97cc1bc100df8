import subprocess
import sys

import numpy as np
import pytest
from sklearn import metrics as sk

from benchmark import evaluate
from benchmark.core.exceptions import InputError
from benchmark.core.ground_truth import GroundTruth
from benchmark.metrics.diagnosis import compute_diagnosis_metrics, rank_channels
from benchmark.thresholds.labelled import TopK
from tests.helpers import find_events, generate_labels, load_reference, make_sequence


def generate_case(seed, rows=70):
    rng = np.random.default_rng(seed)
    labels = generate_labels(rng, rows)
    return np.round(rng.normal(size=rows) + labels, seed % 3), labels, [0, int(rng.integers(1, rows)), rows]


def compute_reference_f_scores(alarms, labels, bounds):
    events, adjusted = find_events(labels, bounds), alarms.copy()
    for start, stop in events:
        adjusted[start:stop] = alarms[start:stop].any()
    precision, recall = labels[alarms].mean() if alarms.any() else 0, np.mean([alarms[a:b].any() for a, b in events])
    f1, adjusted_f1 = (2 * (item & labels).sum() / (item.sum() + labels.sum()) for item in (alarms, adjusted))
    return {"fc1": 2 * precision * recall / (precision + recall or 1), "f1": f1, "f1_point_adjusted": adjusted_f1}


def compute_reference_range_recall(ranges, others):
    overlaps = [[n for c, d in others if (n := min(b, d) - max(a, c)) > 0] for a, b in ranges]
    return np.mean([sum(lengths) / (b - a) / max(len(lengths), 1) for lengths, (a, b) in zip(overlaps, ranges)])


def compute_reference_affiliation(alarms, events, samples_per_row=40):
    time = (np.arange(len(alarms) * samples_per_row) + 0.5) / samples_per_row
    borders = [0, *((a[1] + b[0]) / 2 for a, b in zip(events, events[1:])), len(alarms)]
    precisions, recalls = [], []
    for (start, stop), low, high in zip(events, borders, borders[1:]):
        zone = time[(time >= low) & (time < high)]
        flagged, distance = alarms[zone.astype(int)], np.maximum(np.maximum(start - zone, zone - stop), 0)
        if flagged.any():
            precisions.append((distance >= distance[flagged, None]).mean())
            distances = np.abs(zone - zone[distance == 0, None])
            recalls.append((distances >= distances[:, flagged].min(1, keepdims=True)).mean())
    return np.mean(precisions), sum(recalls) / len(events)


def compute_reference_vus(scores, labels, bounds, buffer):
    rows, areas = np.arange(len(scores)), []
    sequence, thresholds = (
        np.searchsorted(bounds, rows, "right"),
        np.sort(scores)[::-1][np.linspace(0, rows[-1], 250).astype(int)],
    )
    flagged = scores >= thresholds[:, None]
    for width in range(buffer + 1):
        soft, zones = np.zeros(len(rows)), []
        for start, stop in find_events(labels, bounds):
            distance = np.maximum(start - rows, rows - stop + 1)
            zone = (distance <= width // 2) & (sequence == sequence[start])
            soft[zone & ~labels] += np.sqrt(1 - distance[zone & ~labels] / max(width, 1))
            zones.append(zone | zones.pop() if zones and (zone & zones[-1]).any() else zone)
        extra = flagged @ np.minimum(soft, 1)
        true, positives = flagged[:, labels].sum(1) + extra, labels.sum() + extra / 2
        tpr = np.mean([flagged[:, zone].any(1) for zone in zones], 0) * np.minimum(1, true / positives)
        fpr = (flagged.sum(1) - true) / (len(rows) - positives)
        areas.append([np.trapezoid([0, *tpr, 1], [0, *fpr, 1]), np.diff(tpr, prepend=0) @ (true / flagged.sum(1))])
    return np.mean(areas, 0)


@pytest.mark.parametrize("name", ["error", "gauss_s", "gauss_d", "gauss_d_k"])
@pytest.mark.parametrize("case", load_reference("scoring_metrics"), ids=lambda case: case["name"])
def test_metrics_match_the_authors_and_tsb_ad(case, name):
    expected = case["expected"][name]
    labels = [any(start <= row < stop for start, stop in case["events"]) for row in range(len(expected["score"]))]
    for buffer, volumes in expected["vus"].items():
        actual = evaluate(expected["score"], labels, TopK(drop_kth=True), int(buffer))
        assert [actual["vus_roc"], actual["vus_pr"]] == pytest.approx([volumes["roc"], volumes["pr"]], abs=1e-8)
    expected_metrics = {key: value for key, value in (expected | expected["top_k"]).items() if isinstance(value, float)}
    assert len(expected_metrics) == 9 and {key: actual[key] for key in expected_metrics} == pytest.approx(
        expected_metrics, abs=1e-8
    )


@pytest.mark.parametrize("seed", range(25))
def test_metrics_match_reference_implementations(seed):
    scores, labels, bounds = generate_case(seed)
    actual, alarms = evaluate(scores, labels, 0.5, 13, lengths=np.diff(bounds)), scores > 0.5
    events, alarm_runs = find_events(labels, bounds), find_events(alarms, bounds)
    expected = compute_reference_f_scores(alarms, labels, bounds) | {
        "false_alarm_rate": alarms[~labels].mean(),
        "auroc": sk.roc_auc_score(labels, scores),
        "auprc": sk.average_precision_score(labels, scores),
        "range_precision": compute_reference_range_recall(alarm_runs, events),
        "range_recall": compute_reference_range_recall(events, alarm_runs),
        **dict(zip(["vus_roc", "vus_pr"], compute_reference_vus(scores, labels, bounds, 13))),
    }
    assert {name: actual[name] for name in expected} == pytest.approx(expected)
    affiliation = actual["affiliation_precision"], actual["affiliation_recall"]
    assert affiliation == pytest.approx(
        compute_reference_affiliation(alarms, events), abs=0.005
    )  # the reference integrates numerically


@pytest.mark.parametrize("seed", range(15))
def test_best_f_is_the_optimum_of_each_score(seed):
    scores, labels, bounds = generate_case(seed)
    actual = evaluate(scores, labels, "best_f", lengths=np.diff(bounds))
    candidates = [compute_reference_f_scores(scores >= threshold, labels, bounds) for threshold in scores]
    for name in candidates[0]:
        assert actual[name] == pytest.approx(max(item[name] for item in candidates))


def test_degenerate_labels_give_correct_or_missing_metrics():
    all_normal, all_anomalous = evaluate([1, 2, 3, 4], [0] * 4, 3), evaluate([1, 2, 3, 4], [1] * 4, 3)
    assert all_normal == {"false_alarm_rate": 0.25} and all_normal.missing["fc1"] == "no anomalous row"
    assert all_anomalous == {"event_recall": 1} and all_anomalous.missing["auroc"] == "no normal row"
    constant = evaluate([7, 7, 7, 7], [1, 0, 0, 1])
    assert (constant["precision"], constant["fc1"], constant["auroc"], constant["auprc"]) == (0, 0, 0.5, 0.5)
    boundary_events = evaluate([9, 1, 2, 8], [1, 0, 0, 1])
    assert boundary_events["fc1"] == boundary_events["range_f1"] == boundary_events["affiliation_f1"] == 1


def test_rows_without_a_score_never_alarm():
    assert evaluate([-np.inf, -np.inf, -np.inf, 1], [1, 0, 0, 0], "best_f")["event_recall"] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [0, 1, 1]), "2 scores for 3 labels"),
        (([1, np.nan], [0, 1]), "NaN values, the first in row 1"),
        (([1, 2], [-1, 1]), "row 0 has -1"),
        (([[1, 2]], [0]), "one value a row"),
        (([1, 2], [0, 1], "topk"), "choose from .*best_f.*top_k"),
        (([1, 2], [0, 1], "val_max"), "pass `validation`"),
        (([1, 2], [0, 1], "top_k", 10**9), "vus_buffer"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate(*arguments)


def test_diagnosis_excludes_events_without_causes():
    truth = GroundTruth(make_sequence(np.array([1, 0, 1, 0, 1], bool)), {0: (0, 2), 4: (4,)})
    rankings = rank_channels(lambda start, stop: np.array([5.0, 4, 3, 2, 1]), truth)
    assert compute_diagnosis_metrics(rankings, truth) == {"rc_top3": 0.5, "hitrate_100": 0.25, "hitrate_150": 0.5}


def test_evaluate_imports_neither_torch_hydra_nor_mlflow():
    code = "import sys, benchmark; benchmark.evaluate; print({'torch', 'hydra', 'mlflow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
