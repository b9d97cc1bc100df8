"""A model that reads scores computed by another program."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat

from benchmark.core.entity import TrainingData
from benchmark.core.exceptions import InputError
from benchmark.core.sequences import Sequences
from benchmark.models.base import Model
from benchmark.storage.arrays import Arrays
from benchmark.storage.fingerprint import compute_digest

SUFFIXES = (".npy", ".csv", ".txt")


@dataclass
class ImportedScores(Model):
    """Reads `<entity>.npy` or `<entity>.csv`: one score for each test row, or for each row and channel, and no header.

    `<entity>.seed3.npy` takes precedence for seed 3. Label-free thresholds also need the training rows' scores, in
    `<entity>.train.npy`.

    Attributes:
        folder: The directory that contains the files.
        looks_ahead: Number of later rows that a score depends on. By default it is unbounded.
    """

    output = "score"
    folder: str | Path
    looks_ahead: NonNegativeFloat = np.inf

    @property
    def lookahead(self) -> float:
        return self.looks_ahead

    def outside_inputs(self) -> Any:
        paths = sorted(path for path in Path(self.folder).expanduser().glob("*") if path.suffix in SUFFIXES)
        if not paths:
            raise InputError(f"model.folder={self.folder} contains no .npy or .csv file")
        return compute_digest([(path.name, np.fromfile(path, np.uint8)) for path in paths])

    def fit(self, data: TrainingData, seed: int) -> None:
        self.seed = seed

    def entity_errors(self, name: str, data: TrainingData, test: Sequences) -> tuple[Sequences, Sequences]:
        test_scores = self._read_scores(name, "", test)
        if test_scores is None:
            raise InputError(f"model.folder={self.folder} has no {name}.npy or {name}.csv")
        train_scores = self._read_scores(name, ".train", data.all_rows)
        if train_scores is None:
            train_scores = np.full((data.all_rows.rows, test_scores.shape[1]), np.nan)
        return data.all_rows.with_values(train_scores), test.with_values(test_scores)

    def _read_scores(self, entity_name: str, split_suffix: str, series: Sequences) -> np.ndarray | None:
        """Return the scores [row, 1 or channel] of the rows of `series`, or None if there is no file."""
        paths = (
            Path(self.folder, f"{entity_name}{seed_suffix}{split_suffix}{suffix}").expanduser()
            for seed_suffix in (f".seed{self.seed}", "")
            for suffix in SUFFIXES
        )
        if (path := next(filter(Path.is_file, paths), None)) is None:
            return None
        try:
            scores = np.load(path) if path.suffix == ".npy" else np.loadtxt(path, delimiter=",")
            scores = np.atleast_1d(scores).astype(float)
        except (ValueError, EOFError) as error:
            raise InputError(f"{path} must contain only numbers, with no header or index: {error}") from error
        if len(scores) != series.rows or not np.isfinite(scores).all():
            raise InputError(
                f"{path} needs {series.rows} rows of finite scores; it has {len(scores)} rows and "
                f"{(~np.isfinite(scores)).sum()} non-finite values"
            )
        scores, channel_count = scores.reshape(series.rows, -1), series.values.shape[1]
        if scores.shape[1] not in (1, channel_count):
            raise InputError(f"{path} has {scores.shape[1]} columns; expected 1 or {channel_count}, and no index")
        return scores

    def errors(self, values: np.ndarray) -> np.ndarray:
        raise InputError("ImportedScores cannot score rows other than those in its files")

    def state(self) -> Arrays:
        raise InputError("imported scores cannot be saved as a detector")
