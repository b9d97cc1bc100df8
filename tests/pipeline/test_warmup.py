"""Every model is evaluated on the same rows, and a warm-up earns no credit."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import benchmark
from benchmark.core.entity import Entity
from benchmark.core.sequences import Sequences
from benchmark.datasets.files import Files
from benchmark.datasets.skab import Skab
from benchmark.datasets.synthetic import Synthetic
from benchmark.models.base import Model
from benchmark.pipeline.chance import compute_chance_metrics
from benchmark.pipeline.context import count_context_rows
from benchmark.pipeline.fitting import Fitter
from benchmark.pipeline.run import infer_dataset
from benchmark.pipeline.spec import RunSpec
from benchmark.storage.fingerprint import compute_digest
from tests.helpers import make_sequence


@dataclass
class Noise(Model):
    warmup_rows: int = 0

    @property
    def warmup(self):
        return self.warmup_rows

    def fit(self, data, seed):
        self.seed = seed

    def errors(self, values):
        errors = np.random.default_rng([self.seed, int(compute_digest(values), 16)]).random(values.shape)
        errors[: self.warmup] = 0
        return errors


class NoiseScore(Noise):
    output = "score"


class Lag(Noise):
    """Its error is the value `warmup` rows earlier, which shows the context that it was given."""

    def errors(self, values):
        return np.roll(values, self.warmup, 0)


@pytest.mark.parametrize("model_class", [Noise, NoiseScore])
def test_noise_gets_chance_figures_on_skab_whatever_its_warmup(real_data, model_class):
    metrics = [benchmark.run(Skab(), model_class(rows), data_dir=real_data).metrics for rows in (0, 60, 250)]
    assert [values["auroc"] for values in metrics] == pytest.approx([0.5] * 3, abs=0.01)
    assert np.ptp([values["fc1"] for values in metrics]) < 0.01


@pytest.mark.parametrize("warmup_rows", [0, 60, 250])
def test_noise_gets_chance_figures_where_every_sequence_starts_normal(warmup_rows):
    rng, labels = np.random.default_rng(0), np.tile(np.arange(500) >= 300, 100)
    test = Sequences.from_arrays(rng.random((100, 500, 2)))
    entity = Entity("plant", ("a", "b"), make_sequence(rng.random((2000, 2))), test, labels)
    metrics = benchmark.run(entity, NoiseScore(warmup_rows)).metrics
    assert metrics["auroc"] == pytest.approx(0.5, abs=0.01)
    spec = RunSpec.from_components(infer_dataset([entity]), NoiseScore())
    (chance_fc1,) = compute_chance_metrics([spec.preprocessor(entity)], spec)["top_k"]["fc1"]
    assert metrics["fc1"] == pytest.approx(chance_fc1, abs=0.01)


@pytest.mark.parametrize(("continues_training", "expected"), [(True, [5, 6, 7, 10]), (False, [10, 10, 10, 10])])
def test_a_warmup_reads_the_training_tail_if_the_test_continues_it_and_else_padding(continues_training, expected):
    test = Sequences.from_arrays([np.arange(10.0, 14)[:, None], np.array([[20.0], [21]])])
    entity = Entity(
        "plant", ("a",), make_sequence(np.arange(8.0)[:, None]), test, continues_training=continues_training
    )
    (fit,) = Fitter(lambda: Lag(3))([entity], [0])[0]
    assert fit.test.values.ravel().tolist() == [*expected, 20, 20]


@pytest.mark.parametrize(
    ("anomalous_row", "continues_training", "expected"),
    [(90, False, [20, 20, 5]), (107, False, [7, 7, 5]), (0, False, [0, 0, 0]), (0, True, [0, 20, 5])],
)
def test_context_rows_hide_no_anomalous_row(anomalous_row, continues_training, expected):
    test = Sequences.from_arrays(np.zeros((rows, 1)) for rows in (100, 100, 5))
    entity = Entity("plant", ("a",), test, test, np.arange(205) == anomalous_row, context_rows=20)
    assert count_context_rows(replace(entity, continues_training=continues_training)).tolist() == expected


def test_events_keep_their_row_numbers_in_the_test_data():
    (entity,) = Synthetic(sequences=2).read_entities(Path())
    events = benchmark.run(Synthetic(sequences=2), Noise(5)).events
    assert {event["row"]: event["causes"] for event in events} == {
        row: [entity.channels[channel]] for row, (channel,) in entity.causes.items()
    }


@pytest.mark.parametrize(("pause", "expected"), [("0min", True), ("1D", False)])
def test_files_continue_training_only_without_a_pause(tmp_path, pause, expected):
    frame = pd.DataFrame({"time": pd.date_range("2024-03-01", periods=60, freq="min"), "flow": np.arange(60.0) % 7})
    frame[:40].to_csv(tmp_path / "train.csv", index=False)
    frame[40:].assign(time=frame["time"] + pd.Timedelta(pause)).to_csv(tmp_path / "test.csv", index=False)
    (entity,) = Files(train=str(tmp_path / "train.csv"), test=str(tmp_path / "test.csv")).read_entities(Path())
    assert entity.continues_training is expected
