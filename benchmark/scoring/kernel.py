"""Gaussian smoothing over time. It convolves directly, since an FFT's rounding would split tied scores."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Kernel:
    """`taps[j]` weights the score `j - lookahead` rows earlier. Scores outside the sequence count as 0."""

    taps: np.ndarray
    lookahead: int = 0

    @classmethod
    def from_sigma(cls, sigma: float, causal: bool) -> "Kernel":
        half_width = max(1, round(4 * sigma))
        offsets = np.arange(half_width + 1) if causal else np.arange(2 * half_width) - (half_width - 0.5)
        taps = np.exp(-0.5 * (offsets / sigma) ** 2)
        return cls(taps / taps.sum(), 0 if causal else half_width - 1)

    def create_buffer(self, *column_shape: int) -> np.ndarray:
        """Return the state of `smooth_chunk` at the start of a sequence."""
        return np.zeros((len(self.taps) - 1, *column_shape))

    def smooth_chunk(self, chunk: np.ndarray, buffer: np.ndarray) -> np.ndarray:
        """Smooth along the first axis, and update `buffer` in place. The output is `lookahead` rows late."""
        if not len(buffer) or not len(chunk):
            return chunk
        padded = np.concatenate([buffer, chunk])
        buffer[:] = padded[len(chunk) :]
        if chunk.ndim > 1:
            return np.lib.stride_tricks.sliding_window_view(padded, len(self.taps), 0) @ self.taps[::-1]
        return np.convolve(padded, self.taps, "valid")

    def smooth_sequence(self, scores: np.ndarray) -> np.ndarray:
        padded = np.concatenate([scores, np.zeros((self.lookahead, *scores.shape[1:]))])
        return self.smooth_chunk(padded, self.create_buffer(*scores.shape[1:]))[self.lookahead :]

    def sum_smoothed(self, channel_scores: np.ndarray, start: int, stop: int) -> np.ndarray:
        """Return `smooth_sequence(channel_scores)[start:stop].sum(0)`, without smoothing the other rows."""
        weights = np.convolve(np.ones(stop - start), self.taps[::-1])
        first_row = stop + self.lookahead - len(weights)
        rows = channel_scores[max(first_row, 0) : stop + self.lookahead]
        return np.einsum("t,tc->c", weights[max(-first_row, 0) :][: len(rows)], rows)


IDENTITY = Kernel(np.ones(1))
