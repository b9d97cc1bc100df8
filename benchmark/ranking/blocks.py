"""The methods and blocks that a rank test covers. A block is a set of conditions within which methods are ranked."""

from collections.abc import Hashable, Mapping, Sequence

from benchmark.ranking.entries import Entry, group_by

type Block = tuple[str, ...]  # a dataset's label, then anything else that is held fixed

# Dataset options that contain the same recordings, or simulate them from the same seed.
SAME_SOURCE = {"skab_2022": "skab", "path_sim_small": "path_sim", "path_sim_full": "path_sim"}
SOURCE_SETTINGS = "path", "train", "seed"


def get_data_source(entry: Entry) -> Hashable:
    """Return a key that is equal for variants of one dataset, such as two windows, which are not independent."""
    name, settings = entry.first.names["dataset"], entry.first.settings["dataset"]
    return SAME_SOURCE.get(name, name), *(str(settings.get(key)) for key in SOURCE_SETTINGS)


def select_complete(available: Mapping[str, set[Block]], blocks: Sequence[Block]) -> tuple[list[str], list[Block]]:
    """Return the methods to rank and the blocks to rank them on, from the blocks in which each method has a value.

    A method that lacks a dataset is left out. Only if that leaves fewer than two is the dataset with the fewest methods
    left out instead.
    """
    datasets = {method: {block[0] for block in method_blocks} for method, method_blocks in available.items()}
    methods_by_dataset = group_by(
        ((name, method) for method in datasets for name in datasets[method]), lambda pair: pair[0]
    )
    kept_datasets = sorted(methods_by_dataset, key=lambda name: (-len(methods_by_dataset[name]), name))
    while kept_datasets:
        methods = [method for method in available if datasets[method].issuperset(kept_datasets)]
        if len(methods) >= 2 or all(len(methods_by_dataset[name]) == len(methods) for name in kept_datasets):
            complete = [
                block
                for block in blocks
                if block[0] in kept_datasets and all(block in available[method] for method in methods)
            ]
            return (methods, complete) if complete else ([], [])
        kept_datasets.pop()
    return [], []
