from dataclasses import dataclass, fields
from functools import cache

import numpy as np
import pytest
from omegaconf import OmegaConf

from benchmark.core.settings import DatasetDefault
from benchmark.models.base import Model
from benchmark.models.contract import CHECKS, Contract, check_model
from benchmark.pipeline.components import build_component
from benchmark.storage.catalog import CONFIG_DIRECTORY
from tests.helpers import list_options, load_settings


@cache
def get_contract(name):
    settings = load_settings("model", name)
    return Contract(lambda: build_component(settings | build_component(settings).tiny))


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("name", list_options("model"))
def test_contract(name, check):
    getattr(get_contract(name), check)()


@pytest.mark.parametrize("reverse", ["first", "last", "mean"])
def test_each_reverse_windowing_keeps_the_contract(reverse):
    settings = load_settings("model", "lw_vae")
    check_model(lambda: build_component(settings | build_component(settings).tiny | {"reverse": reverse, "latent": 4}))


@pytest.mark.parametrize("name", list_options("model"))
def test_class_defaults_equal_the_config_and_follow_the_same_dataset_settings(name):
    model = build_component(load_settings("model", name))
    defaults = {field.name: field.default for field in fields(model)}
    config = OmegaConf.to_container(OmegaConf.load(CONFIG_DIRECTORY / "model" / f"{name}.yaml"))
    interpolations = {key: value for key, value in config.items() if str(value).startswith("${dataset.")}
    assert interpolations == {
        key: f"${{dataset.{value.key}}}" for key, value in defaults.items() if isinstance(value, DatasetDefault)
    }
    assert {key: getattr(model, key) for key in defaults} == defaults  # SKAB has window=100 and stride=1


def test_check_model_names_each_violation():
    @dataclass
    class InvalidModel(Model):
        def fit(self, data, seed):
            data.series.values[0] = 0

        def errors(self, values):
            return np.random.random(values.shape) - np.roll(values, -1, 0)

    with pytest.raises(AssertionError) as failure:
        check_model(InvalidModel)
    for name in "same_seed_same_result", "inputs_unmodified", "no_undeclared_lookahead", "injected_fault_detected":
        assert name in str(failure.value)
