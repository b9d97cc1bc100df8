"""Detection of channels whose training range says little about their future range."""

import numpy as np

MAX_ROWS = 4000  # longer series are subsampled for the autocorrelation
MIN_CORRELATION = 0.5
LAG_FRACTION = 1 / 40  # up to this fraction of its length, 99% of random walks stay above MIN_CORRELATION
MIN_INCREMENTS = 2  # a single increment is a change of level
MIN_INCREMENTS_PER_RESET = 5


def find_counters(values: np.ndarray) -> np.ndarray:
    """Return a mask of the channels of `values` [row, channel] that move in one direction only, apart from resets.

    A reset is a step in the other direction by more than half of the channel's range.
    """
    step_counts = np.array([(values[1:] > values[:-1]).sum(0), (values[1:] < values[:-1]).sum(0)])
    is_counter = step_counts.max(0) >= np.maximum(MIN_INCREMENTS, MIN_INCREMENTS_PER_RESET * step_counts.min(0))
    for channel in np.flatnonzero(is_counter):
        steps = np.diff(values[:, channel]) * (-1) ** step_counts[:, channel].argmax()
        is_counter[channel] = (steps[steps < 0] < -np.ptp(values[:, channel]) / 2).all()
    return is_counter


def find_nonstationary_channels(values: np.ndarray) -> np.ndarray:
    """Return a mask of the channels of `values` [row, channel] that are counters, trends or random walks."""
    sample = values[:: 1 + len(values) // MAX_ROWS]
    return find_counters(values) | np.array([_is_drifting(series.astype(float)) for series in sample.T])


def _is_drifting(series: np.ndarray) -> bool:
    """Return whether the autocorrelation of `series` decays slowly and has no periodic peak."""
    if not np.ptp(series):
        return False
    spectrum = np.fft.rfft(series - series.mean(), 2 * len(series))
    autocovariance = np.fft.irfft(np.abs(spectrum) ** 2)[: len(series)]
    is_correlated = autocovariance > MIN_CORRELATION * autocovariance[0]
    is_periodic = is_correlated[np.argmax(autocovariance < 0) :].any()
    return bool(is_correlated[: 2 + int(LAG_FRACTION * len(series))].all() and not is_periodic)
