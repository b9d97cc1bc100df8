from dataclasses import dataclass

import numpy as np
import pytest

import benchmark
from benchmark import Detector, Entity, Model
from benchmark.core.exceptions import InputError
from benchmark.models.contract import recording

ENTITY = Entity.of(recording(200, 6), recording(90, 6), np.arange(90) > 80)


@dataclass
class Columns(Model):
    width: int

    def fit(self, data, seed):
        pass

    def errors(self, values):
        return np.tile(values, 2)[:, : self.width]


@pytest.mark.parametrize("width", [0, 1, 5, 7, 12])
def test_errors_of_another_width_than_the_channels_are_refused(width):
    with pytest.raises(InputError, match=rf"shape \(200, {width}\) for 6 channels; expected 6 columns"):
        benchmark.run(ENTITY, Columns(width))
    with pytest.raises(InputError, match="expected 6 columns"):
        Detector.fit(ENTITY, Columns(width))


def test_a_model_whose_columns_are_not_channels_needs_at_least_one():
    class Components(Columns):
        per_channel = False

    assert "fc1" in benchmark.run(ENTITY, Components(5)).metrics
    with pytest.raises(InputError, match=r"shape \(200, 0\)"):
        benchmark.run(ENTITY, Components(0))


def test_one_score_a_row_is_accepted_in_a_sweep_and_in_a_detector():
    class RowScore(Columns):
        def errors(self, values):
            return values.sum(1)

    assert "rc_top3" not in benchmark.run(ENTITY, RowScore(1)).metrics
    assert np.isfinite(Detector.fit(ENTITY, RowScore(1)).score(ENTITY.test.values).score).all()
