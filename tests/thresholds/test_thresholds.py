from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmark.core.ground_truth import GroundTruth
from benchmark.core.sequences import Sequences
from benchmark.scoring.adaptive import AdaptiveZ
from benchmark.thresholds.base import ThresholdInputs
from benchmark.thresholds.label_free import Auto, TailP, ValidationMax, ValidationQuantile
from benchmark.thresholds.labelled import BestTailP, TopK
from benchmark.thresholds.npt import NonParametric
from tests.helpers import find_events, make_sequence


def make_inputs(scores=(1, 2), labels=(0, 1), validation=(), channels=0):
    return ThresholdInputs(
        np.array(scores, float),
        GroundTruth(make_sequence(np.array(labels, bool))),
        lambda: make_sequence(validation),
        channels,
    )


def test_top_k_flags_k_rows_or_under_the_papers_rule_one_fewer():
    inputs = make_inputs([5, 1, 4, 2, 3], [1, 1, 0, 0, 0])
    assert (TopK().compute(inputs).value, TopK(drop_kth=True).compute(inputs).value) == (3, 4)


def test_validation_thresholds():
    many, few = make_inputs(validation=np.arange(10_000.0)), make_inputs(validation=np.arange(50.0))
    assert (np.arange(10_000) > ValidationQuantile(0.01).compute(many).value).mean() == pytest.approx(0.01, abs=1e-4)
    assert ValidationQuantile().compute(few).value == ValidationMax().compute(few).value == 49


def test_auto_does_not_trust_constant_validation_scores():
    inputs = make_inputs(validation=[np.log(2)] * 99, channels=1)
    assert Auto().compute(inputs).value == pytest.approx(-np.log(0.001))
    assert Auto(level=9).compute(inputs).value == 9
    z_inputs = replace(make_inputs(validation=[0.0] * 99), scoring=AdaptiveZ())
    assert Auto(0.05).compute(z_inputs).value == pytest.approx(1.96, abs=1e-3)


def test_auto_follows_the_false_alarm_rate_on_many_gaussian_channels():
    validation = np.random.default_rng(0).gamma(300, size=2000)
    values = [
        Auto(rate).compute(make_inputs(validation=validation, channels=300)).value for rate in (0.1, 1e-3, 1e-6, 0)
    ]
    assert (np.diff(values) > 0).all() and values[1] < 300 + 27**2 / 2 and np.isfinite(values[-1])


def test_auto_exceeds_peaks_that_recur_in_validation():
    validation = np.random.default_rng(0).exponential(size=5000)
    validation[::200] += 100
    assert Auto().compute(make_inputs(validation=validation)).value > validation.max()


def test_tail_p_best_picks_one_level_for_the_whole_dataset():
    entities = [make_inputs([3, 5], channels=2), make_inputs([3, 9], channels=2), make_inputs([7, 9], channels=2)]
    assert (
        [threshold.value for threshold in BestTailP().compute_all(entities)]
        == [TailP(2).compute(entities[0]).value] * 3
        == [4] * 3
    )


def compute_plain_npt(errors, values, window):
    def dilate_flags(flags, by):
        return np.convolve(flags, np.ones(2 * by + 1))[by:-by] > 0

    rows, smooth = len(errors), pd.Series(errors).ewm(span=105).mean().to_numpy(copy=True)
    smooth[:window] = smooth[: 2 * window].mean()
    flagged, last = np.zeros(rows, bool), max(0, (rows - 2100) // 70)
    for number in range(last + 1):
        block = slice(70 * number, rows if number == last else 70 * number + 2100)
        e, earlier, spread = smooth[block], flagged[block].copy(), np.ptp(np.percentile(values[block], [5, 95]))
        if not (e.max() > 0.05 and (e.std() > 0.05 * values[block].std() or e.max() > 0.05 * spread)):
            continue
        for v in e, 2 * e.mean() - e:
            tried = [(-np.inf, 12)]
            for z in np.arange(2.5, 12, 0.5):
                high = v >= e.mean() + z * e.std()
                wide = dilate_flags(high, 99)
                if 0 < wide.sum() < len(v) / 2 and (count := len(find_events(wide))) <= 5:
                    gain = 2 - v[~high].mean() / e.mean() - v[~high].std() / e.std()
                    tried.append((gain / (count**2 + wide.sum()), z))
            flags = dilate_flags((v >= e.mean() + max(tried)[1] * e.std()) & (v > 0.05 * spread), 100)
            flags[: -70 if number else 2 * window if rows >= 2500 else window if rows >= 1800 else 0] = False
            ranked = sorted(((v[a:b].max(), a, b) for a, b in find_events(flags)), reverse=True)
            peaks = [peak for peak, _, _ in ranked] + [v[~flags & ~earlier].max()]
            drops = [i for i in range(len(ranked)) if (peaks[i] - peaks[i + 1]) / peaks[i] >= 0.13]
            for _, a, b in ranked[: max(drops, default=-1) + 1]:
                flagged[block][a:b] = True
    return flagged


@pytest.mark.parametrize("rows", [900, 2000, 2700, 3100])
def test_npt_matches_a_version_without_shortthresholds(rows):
    rng = np.random.default_rng(rows)
    errors, values = rng.gamma(2, 0.03, rows), rng.random(rows)
    for start in (rows // 3, rows - 60):
        errors[start : start + 25] += rng.uniform(1, 2)
    flags = NonParametric().flag_sequence(errors, values, 100)
    assert 0 < flags.mean() < 0.5
    np.testing.assert_array_equal(flags, compute_plain_npt(errors, values, 100))


@pytest.mark.parametrize("contaminated", [False, True])
def test_auto_holds_its_rate_and_survives_anomalies_in_validation(contaminated):
    validation, test = np.random.default_rng(0).exponential(size=(2, 40_000))
    validation[5000:6500] += 200 * contaminated
    threshold = Auto(0.01).compute(make_inputs(validation=validation)).value
    assert (test > threshold).mean() <= 0.01 and threshold < 10


def test_auto_on_discrete_sequences_drops_the_anomalous_ones():
    validation = np.random.default_rng(0).exponential(size=(50, 500))
    validation[:4, 300:] += 60
    inputs = ThresholdInputs(np.zeros(0), None, lambda: Sequences.from_arrays(validation), discrete=True)
    assert (
        np.sort(validation[4:].max(1))[-4] < Auto().compute(inputs).value < 60 < ValidationMax().compute(inputs).value
    )
