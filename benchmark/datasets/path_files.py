"""Read and write PATH's pickle files. Each array carries its run's file name in the metadata of its dtype."""

import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmark.core.exceptions import InputError
from benchmark.datasets.array_pickles import load_array_pickle
from benchmark.datasets.simulator.campaign import Campaign, Run, select_nominal_runs
from benchmark.storage.files import write_atomically


def read_folds(path: Path) -> list[list[Run]]:
    """Return the runs of each fold in a file such as `train.pkl`."""
    folds = load_array_pickle(path)
    try:
        return [[(array.dtype.metadata["file_name"], array) for array in fold] for fold in folds]
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a list of folds of arrays with a file_name in their dtype") from error


def write_campaign(campaign: Campaign, seed: int, output_directory: Path) -> None:
    """Write the seven files of PATH's `1_postsim` directory. `seed` determines the assignment of runs to folds."""
    named_arrays = {
        id(signals): signals.view(np.dtype(np.float32, metadata={"file_name": name}))
        for name, signals in [*campaign.normal, *campaign.anomalous, *campaign.control]
    }

    def list_arrays(runs: Sequence[Run]) -> list[np.ndarray]:
        return [named_arrays[id(signals)] for _, signals in runs]

    contents: dict[str, Any] = {name: list_arrays(runs) for name, runs in vars(campaign).items()}
    for split, folds in zip(("train", "test"), zip(*campaign.split_into_folds(seed))):
        contents[split] = [list_arrays(runs) for runs in folds]
        contents[f"{split}_clean"] = [list_arrays(select_nominal_runs(runs)) for runs in folds]
    for name, content in contents.items():
        with write_atomically(output_directory / f"{name}.pkl") as temporary_path, temporary_path.open("wb") as file:
            pickle.dump(content, file, protocol=5)
