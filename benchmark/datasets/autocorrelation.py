"""Window lengths and periods estimated from the autocorrelation."""

from collections.abc import Iterable

import numpy as np
from scipy import fft

MAX_LAG = 4096
DEFAULT_PERIOD = 125


def estimate_window(sequences: Iterable[np.ndarray]) -> int:
    """Return the power of two nearest to the longest lag at which a channel decorrelates (Correia et al. 2024).

    Args:
        sequences: Training sequences, each of shape [time, channel].
    """
    lag = max(2, *map(_find_decorrelation_lag, sequences))
    lower_power = 1 << (lag.bit_length() - 1)
    return lower_power if lag < 1.5 * lower_power else 2 * lower_power


def estimate_period(channel: np.ndarray) -> int:
    """Return the period, in rows, of a series of shape [time] by TSB-AD's rule.

    It is the lag of the highest strict local maximum of the first 20,000 rows' autocorrelation within lags 3 to 400.
    If there is no such maximum, or its lag exceeds 300, the period is 125.
    """
    head = channel[:20_000, None]
    if head.min() == head.max():
        return DEFAULT_PERIOD
    correlation = _compute_autocorrelation(head, 400)[:, 0]
    lags = np.arange(4, len(correlation) - 1)
    peak_lags = lags[correlation[lags] > np.maximum(correlation[lags - 1], correlation[lags + 1])]
    period = int(peak_lags[correlation[peak_lags].argmax()]) if len(peak_lags) else DEFAULT_PERIOD
    return period if period <= 300 else DEFAULT_PERIOD


def _compute_autocorrelation(values: np.ndarray, max_lag: int) -> np.ndarray:
    """Return the biased estimate [lag, channel], from lag 0, for non-constant channels [time, channel]."""
    values = values.astype(float)
    fft_size = fft.next_fast_len(2 * len(values), real=True)
    spectrum = fft.rfft(values - values.mean(0), fft_size, axis=0)
    covariance = fft.irfft(spectrum.real**2 + spectrum.imag**2, fft_size, axis=0)[: min(len(values), max_lag + 1)]
    return covariance / covariance[0]


def _find_decorrelation_lag(values: np.ndarray) -> int:
    """Return the maximum over channels of the first lag whose autocorrelation is inside Bartlett's 99% band."""
    varying_channels = values[:, values.min(0) < values.max(0)]
    if not varying_channels.size:
        return 0
    correlation = _compute_autocorrelation(varying_channels, MAX_LAG)[1:]
    is_inside = correlation < 2.576 * np.sqrt((1 + 2 * (np.cumsum(correlation**2, 0) - correlation**2)) / len(values))
    return int((is_inside.argmax(0) + 1)[is_inside.any(0)].max(initial=0))
