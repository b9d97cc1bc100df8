"""A fast model with settings to search, and a dataset whose test labels a test can change."""

import os
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from benchmark import Model
from benchmark.core.exceptions import InputError
from benchmark.datasets.synthetic import Synthetic

fitted_settings = []


@dataclass
class Smoother(Model):
    """Its validation loss is lowest at `power` 2, and falls until `last_epoch`."""

    deterministic = True
    width: int
    power: float
    max_epochs: int | None = None
    last_epoch: int = 1000

    def __post_init__(self):
        if self.width == 13:
            raise InputError("width=13 is invalid")

    def fit(self, data, seed):
        fitted_settings.append((self.width, self.power, self.max_epochs))
        if self.width == 14:
            raise RuntimeError("width 14 crashes")

    def errors(self, values):
        return np.abs(values - uniform_filter1d(values, self.width, axis=0)) ** self.power

    @property
    def losses(self):
        epochs = range(1, 1 + min(self.max_epochs or 0, self.last_epoch))
        return [[(1 / epoch, abs(self.power - 2) + 1 / epoch) for epoch in epochs]] if epochs else []


@dataclass(frozen=True, kw_only=True)
class Relabelled(Synthetic):
    """The entities named in $RELABELLED get other labels. `shares_test_rows` makes all entities folds."""

    simulated = False  # so that it is not cached
    shares_test_rows: bool = False

    def read_entities(self, root):
        entities, names = super().read_entities(root), os.environ.get("RELABELLED", "").split()
        if self.shares_test_rows:
            entities[1] = replace(entities[0], name=entities[1].name, train=entities[1].train)
        return [
            replace(entity, labels=np.roll(entity.labels, 57), causes={}) if entity.name in names else entity
            for entity in entities
        ]
