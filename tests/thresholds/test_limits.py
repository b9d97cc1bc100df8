import numpy as np
import pytest
from scipy.signal import lfilter

from benchmark.thresholds import limits as limits_module
from benchmark.thresholds.limits import DEADBAND, Limits


def flag_plain_excursions(ratios, recovery_rows):
    reported, flags = np.zeros(ratios.shape[1]), []
    for excess in ratios - 1:
        flags.append((excess > reported).any())
        reported = np.where(excess > 0, np.maximum(reported, excess + DEADBAND), reported * (1 - 1 / recovery_rows))
    return flags


@pytest.mark.parametrize("seed", range(5))
def test_flags_match_a_plain_version_in_any_chunks(seed, monkeypatch):
    monkeypatch.setattr(limits_module, "RECOVERY_ROWS", 15)
    rng = np.random.default_rng(seed)
    limits, ratios, state = Limits.fit(rng.random((50, 3))), rng.exponential(0.4, (600, 3)), {}
    flags = [limits.flag_rows(chunk, state) for chunk in np.split(ratios, np.sort(rng.integers(0, 600, 30)))]
    assert np.concatenate(flags).tolist() == flag_plain_excursions(ratios, 15)


def test_lasting_excursion_is_flagged_once_except_by_the_limits_of_0_2_0():
    train, test = np.random.default_rng(0).random((2, 3000, 2))
    test[100:, 0] -= 3
    test[2000:, 1] += 3
    limits = Limits.fit(train)
    ratios = limits.compute_ratios(test)
    assert len(rows := np.flatnonzero(limits.flag_rows(ratios, {}))) <= 4 and {100, 2000} <= set(rows)
    assert Limits(limits.center, limits.half_width).flag_rows(ratios, {}).sum() == 2900


@pytest.mark.parametrize("channel_count", [10, 1000])
def test_false_alarms_do_not_grow_with_the_channel_count(channel_count):
    values = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(4000, channel_count)), axis=0)
    limits = Limits.fit(values[:2000])
    assert limits.flag_rows(limits.compute_ratios(values[2000:]), {}).mean() <= 0.001


def test_only_stationary_channels_have_limits():
    rng, rows = np.random.default_rng(0), np.arange(1000)
    stationary = [rng.normal(size=1000), np.sin(rows / 40), np.ones(1000), rows // 70 % 2]
    nonstationary = [rows, -rows, rows % 144, rng.normal(size=1000).cumsum(), rows / 50 + rng.normal(size=1000)]
    limits = Limits.fit(np.column_stack(stationary + nonstationary))
    assert np.isfinite(limits.half_width).tolist() == [True] * 4 + [False] * 5
