"""Labels: their values, the names of their columns, and channels that give them away."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from benchmark.core.exceptions import InputError
from benchmark.core.names import BOOLEAN_WORDS, normalize_name, split_words
from benchmark.core.sequences import Sequences, find_runs

STATE_WORDS = {
    **dict.fromkeys(["normal", "ok", "healthy", "benign", "nofault", "nofailure"], 0),
    **dict.fromkeys(["anomaly", "anomalous", "abnormal", "attack", "outlier"], 1),
    **dict.fromkeys(["fault", "faulty", "failure", "failed", "broken"], 1),
}
LABEL_WORDS = BOOLEAN_WORDS | STATE_WORDS | {"0": 0, "1": 1}
LABEL_NAME = re.compile(r"(is[ _]?)?(labels?|anomaly|anomalous|attack|outlier)([ _]?(label|flag))?|normal/attack")
# These match a name's words, joined by spaces. Sensors have such names too, so the values decide.
FAULT_NAME = re.compile(
    r"(.* )?(labels?|anomal(y|ies|ous)|abnormal|attack(ed)?|outlier|faults?|faulty|failures?|fail(ed)?|flag|class)"
    r"( (type|id|code|number|no|state|status|mode))?|ground ?truth|gt"
)
STATUS_NAME = re.compile(r"((machine|system|plant|health) )?(status|state|condition)|target|y|event|alarm")
MAX_CLASS_COUNT = 32
MIN_LEAK_OVERLAP = 0.8


def normalize_label(value: object) -> str:
    """Return a label cell as a key of LABEL_WORDS: lower case, without spaces or trailing decimal zeros."""
    return re.sub(r"[.,]0+$", "", normalize_name(value).replace(" ", ""))


def parse_labels(labels: Any) -> np.ndarray:
    """Return `labels` as a boolean array of shape (n,).

    Args:
        labels: Shape (n,) or (n, 1), holding 0 and 1, booleans, or words such as Normal and Attack.

    Raises:
        InputError: The shape is wrong, or a value is missing or unknown.
    """
    values = np.asarray(labels)
    if not values.ndim or values.shape[1:] not in ((), (1,)):
        raise InputError(f"labels must hold one value a row, not an array of shape {values.shape}")
    marks = values = values.ravel()
    if values.dtype.kind not in "biuf":
        codes, words = pd.factorize(values)
        marks = np.array([*(LABEL_WORDS.get(normalize_label(word), -1) for word in words), -1])[codes]
    if len(invalid := np.flatnonzero((marks != 0) & (marks != 1))):
        raise InputError(f"labels must be 0 or 1, but row {invalid[0]} has {values[invalid[0]]}")
    return marks == 1


def find_label_columns(frame: pd.DataFrame) -> list[Any]:
    """Return the columns that hold labels, judged by their names and values. Those that match LABEL_NAME are first."""
    certain = [name for name in frame.columns if LABEL_NAME.fullmatch(normalize_name(name))]
    return certain + [name for name, cells in frame.items() if name not in certain and _is_label_like(name, cells)]


def _is_label_like(name: object, cells: pd.Series) -> bool:
    words = " ".join(split_words(name))
    if not (FAULT_NAME.fullmatch(words) or STATUS_NAME.fullmatch(words)):
        return False
    counts = cells.value_counts()
    if len(counts) > MAX_CLASS_COUNT or counts.empty:
        return False
    values = [normalize_label(value) for value in counts.index]
    if FAULT_NAME.fullmatch(words):
        return not any(re.fullmatch(r"-?\d*[.,]\d+", value) for value in values)
    is_mostly_zero = values[0] in ("0", "false") and counts.iloc[0] >= 0.7 * counts.sum()
    return STATE_WORDS.get(values[0]) == 0 or (is_mostly_zero and all(re.fullmatch(r"\d+|\D+", v) for v in values))


def require_no_label_leak(
    channels: Sequence[str], values: np.ndarray, labels: np.ndarray, advice: str, exempt: Collection[str] = ()
) -> None:
    """Raise InputError if a channel is a copy or a recoding of the labels, or a delayed or smoothed version of them.

    Such a channel has one value on the normal rows and leaves it on the anomalous rows: on exactly those, or, given
    several events, in every event and on mostly the same rows.

    Args:
        channels: The names of the columns of `values`.
        values: Shape (row, channel).
        labels: Boolean, shape (row,).
        advice: How to resolve the error.
        exempt: Channels that are known to be sensors.
    """
    if labels.all() or not labels.any():
        return
    normal_rows = np.flatnonzero(~labels)
    sample = values[normal_rows[:: 1 + len(normal_rows) // 1000]]
    baselines = np.sort(sample, 0)[len(sample) // 2]
    starts, stops = find_runs(Sequences.from_arrays([labels]))
    for index in np.flatnonzero((sample == baselines).mean(0) > 0.5).tolist():
        deviates = (values[:, index] != baselines[index]) & ~np.isnan(values[:, index])
        overlap = np.count_nonzero(deviates & labels) / np.count_nonzero(deviates | labels)
        is_near_copy = overlap >= MIN_LEAK_OVERLAP and len(starts) > 1
        is_near_copy = is_near_copy and all(deviates[start:stop].any() for start, stop in zip(starts, stops))
        if (overlap == 1 or is_near_copy) and channels[index] not in exempt:
            raise InputError(
                f"the channel {channels[index]!r} equals the labels or is derived from them: "
                f"it is {baselines[index]:g} on normal rows and differs on anomalous ones; {advice}"
            )
