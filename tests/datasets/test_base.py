from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pytest
from omegaconf import OmegaConf

from benchmark.core.entity import Entity
from benchmark.core.exceptions import InputError
from benchmark.datasets.base import Dataset
from benchmark.datasets.loading import load, summarize_dataset
from benchmark.datasets.path_sim import SimulatedPath
from benchmark.datasets.synthetic import Synthetic
from benchmark.datasets.wadi import Wadi
from benchmark.pipeline.components import build_component
from benchmark.storage.catalog import CONFIG_DIRECTORY
from tests.helpers import list_options, load_settings

STANDALONE_OPTIONS = [
    name for name in list_options("dataset") if "_target_" in OmegaConf.load(CONFIG_DIRECTORY / f"dataset/{name}.yaml")
]


@dataclass(frozen=True, kw_only=True)
class UnlistedFile(Dataset):
    """A user's dataset that does not implement `list_files`."""

    names: tuple[str, ...] = ("pump",)

    def read_entities(self, root):
        values = np.load(root / "values.npy")
        return [Entity.of(values, values, name=name) for name in self.names]


@dataclass(frozen=True, kw_only=True)
class ListedFile(Dataset):
    path: Path

    def list_files(self, root):
        return [self.path]

    def read_entities(self, root):
        values = np.load(self.path)[: self.window]
        return [Entity.of(values, values)]


@pytest.mark.parametrize("name", STANDALONE_OPTIONS)
def test_class_defaults_equal_the_config(name):
    settings = load_settings("dataset", name, dataset=name)
    dataset = build_component(settings)
    assert dataset == type(dataset)()
    assert {field.name for field in fields(dataset)} == settings.keys() - {"_target_"}


@pytest.mark.parametrize(
    ("dataset_class", "settings"),
    [
        (Synthetic, {"window": 0}),
        (Synthetic, {"scaling": "robust"}),
        (Synthetic, {"faults": ["spike", "leak"]}),
        (Synthetic, {"faults": []}),
        (Synthetic, {"test_rows": 20}),
        (Wadi, {"release": "A3"}),
        (SimulatedPath, {"fold": 3}),
        (UnlistedFile, {"vus_buffer": -1}),
    ],
)
def test_invalid_setting_is_named(dataset_class, settings):
    with pytest.raises(InputError, match=f"{next(iter(settings))}=.* is invalid"):
        dataset_class(**settings)


def test_dataset_without_listed_files_is_never_stale(tmp_path):
    for value in 1.0, 2.0:
        np.save(tmp_path / "values.npy", np.full((9, 2), value))
        (entity,), summary = load(UnlistedFile(), tmp_path)
        assert entity.train.values[0, 0] == value and summarize_dataset(UnlistedFile(), tmp_path) == summary


def test_every_field_of_a_users_dataset_is_in_the_cache_key(tmp_path):
    np.save(path := tmp_path / "values.npy", np.ones((9, 2)))
    assert [load(ListedFile(path=path, window=window), tmp_path)[0][0].train.rows for window in (3, 5)] == [3, 5]


@pytest.mark.parametrize(("names", "message"), [((), "non-empty list of Entity"), (("a", "a"), "must be unique")])
def test_invalid_result_of_read_is_rejected(tmp_path, names, message):
    np.save(tmp_path / "values.npy", np.ones((9, 2)))
    with pytest.raises(InputError, match=message):
        load(UnlistedFile(names=names), tmp_path)
