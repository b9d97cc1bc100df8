"""Four scoring functions and three thresholds with pandas, SciPy and scikit-learn, one threshold at a time."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d, label
from scipy.stats import norm
from sklearn.metrics import average_precision_score, roc_auc_score

BEST_F_CANDIDATES = 100  # ours tries every score


def iterate_scores(train: np.ndarray, test: np.ndarray, window: int, sigma: float) -> Iterator[np.ndarray]:
    yield np.sqrt(np.square(test - train.mean(0)).mean(1))
    yield -norm.logsf(test, train.mean(0), train.std(0) + 1e-6).sum(1)
    rolling = pd.DataFrame(np.concatenate([train[1 - window :], test])).rolling(window, min_periods=1)
    dynamic = -norm.logsf(test, rolling.mean()[-len(test) :], rolling.std()[-len(test) :] + 1e-6)
    yield dynamic.sum(1)
    yield gaussian_filter1d(dynamic, sigma, axis=0).sum(1)


def compute_f_scores(flags: np.ndarray, labels: np.ndarray) -> tuple[float, ...]:
    events, count = label(labels)
    detected_events = np.unique(events[flags & labels])
    adjusted = flags | np.isin(events, detected_events)
    precision, recall = labels[flags].sum() / max(flags.sum(), 1), len(detected_events) / count
    f1s = (2 * (alarms & labels).sum() / (alarms.sum() + labels.sum()) for alarms in (flags, adjusted))
    return 2 * precision * recall / max(precision + recall, 1e-12), *f1s


def evaluate(train: np.ndarray, test: np.ndarray, labels: np.ndarray, window: int, sigma: float) -> None:
    for score in iterate_scores(train, test, window, sigma):
        roc_auc_score(labels, score), average_precision_score(labels, score)
        top_k = np.sort(score)[-labels.sum() - 1]
        tail_p = np.arange(1, 6) * test.shape[1]
        for threshold in top_k, *tail_p, *np.quantile(score, np.linspace(0, 1, BEST_F_CANDIDATES)):
            compute_f_scores(score > threshold, labels)
