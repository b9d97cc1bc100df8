"""A sweep's cell, `benchmark.run`, the cell's stored scores and a saved detector agree."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import yaml

import benchmark
from benchmark import Detector, Model
from benchmark.datasets.loading import load
from benchmark.datasets.skab import Skab
from benchmark.datasets.synthetic import Synthetic
from benchmark.models.pca import Pca
from benchmark.pipeline.components import build_component, build_option
from benchmark.pipeline.context import list_evaluated_rows
from benchmark.pipeline.pipeline import PipelineBuilder
from benchmark.pipeline.run import infer_dataset
from benchmark.pipeline.spec import RunSpec
from benchmark.scoring.functions import DynamicGaussian
from tests.helpers import build_tiny_settings, list_options, load_settings

DATASET_SETTINGS = {"channels": 3, "train_rows": 320, "test_rows": 70, "events": 1, "context_rows": 10}
DATASET_OVERRIDES = [f"dataset.{key}={value}" for key, value in DATASET_SETTINGS.items()]


def stream_chunks(monitor, chunks):
    readings = [*map(monitor, chunks[:-1]), monitor(chunks[-1], last=True)]
    return [np.concatenate([getattr(part, name) for part in readings]) for name in ("score", "alarm")]


def drop_fit_time(metrics):
    return {name: value for name, value in metrics.items() if name != "fit_s"}


@pytest.mark.parametrize("names", [set(list_options("model")) - {"tsadis"}, {"tsadis"}], ids=["others", "tsadis"])
def test_every_model_gives_one_result_through_every_interface(sweep, results, tmp_path, names):
    settings = {f"tiny_{name}": build_tiny_settings(name, max_epochs=1, reverse="last") for name in sorted(names)}
    (tmp_path / "configs/model").mkdir(parents=True)
    for name, model_settings in settings.items():
        (tmp_path / f"configs/model/{name}.yaml").write_text(yaml.safe_dump(model_settings))
    flags = ["--config-dir", tmp_path / "configs"]
    sweep(f"model={','.join(settings)}", "threshold=auto,own", *DATASET_OVERRIDES, flags=flags)
    dataset, cells = Synthetic(**DATASET_SETTINGS), results.load_cells()
    (entity,), _ = load(dataset, Path())
    assert len(cells) == len(names)
    for cell in cells:
        name, threshold = cell.names["model"], cell.names["threshold"]
        model = build_component(settings[name])
        result = benchmark.run(dataset, model, threshold=threshold)
        assert drop_fit_time(result.metrics) == pytest.approx(drop_fit_time(cell.metrics), abs=1e-6), name
        expected = benchmark.load_scores(results.directory, cell.id)
        is_evaluated = np.isfinite(expected["score"].to_numpy())
        Detector.fit(entity, model).save(tmp_path / name)
        detector, rows = Detector.load(tmp_path / name), entity.test.values
        batch = detector.score(rows, continues_training=entity.continues_training)
        outputs = [(batch.score, batch.alarm)]
        if model.streams:
            outputs.append(stream_chunks(detector.monitor(continues_training=entity.continues_training), rows))
        assert is_evaluated.sum() >= 60
        for scores, alarms in outputs:
            np.testing.assert_allclose(scores[is_evaluated], expected["score"][is_evaluated], 2e-3, 1e-4, err_msg=name)
            np.testing.assert_array_equal(alarms[is_evaluated], expected["alarm"][is_evaluated], err_msg=name)


@dataclass
class NeighbourDifference(Model):
    """Its errors depend on rows on both sides, and on the row's index."""

    before: int
    after: int
    warmup = property(lambda self: self.before)
    lookahead = property(lambda self: self.after)

    def fit(self, data, seed):
        pass

    def errors(self, values):
        padded = np.pad(values, ((self.before, self.after), (0, 0)), "edge")
        return np.abs(padded[: len(values)] - 2 * padded[self.before + self.after :])

    def compute_errors_at(self, values, first_row):
        return self.errors(values) + (first_row + np.arange(len(values)))[:, None] % 3


@pytest.mark.parametrize("seed", range(40))
def test_a_stream_equals_the_sweep_for_any_warmup_context_lookahead_and_chunks(seed):
    rng = np.random.default_rng(seed)
    before, after, context_rows = rng.integers(0, [12, 3, 12]).tolist()
    (entity,) = Synthetic(channels=2, train_rows=200, test_rows=40, events=0).read_entities(Path())
    entity.test.values[rng.integers(40, size=4), 0] = [np.nan, np.nan, 50, -50]
    entity = replace(entity, continues_training=seed % 3 == 0, dataset_settings={"context_rows": context_rows})
    model, scoring = NeighbourDifference(before, after), DynamicGaussian(20, sigma=1, causal=bool(seed % 2))
    spec = RunSpec.from_components(infer_dataset([entity]), model, scoring, "auto")
    prepared = spec.preprocessor(entity)
    builder = PipelineBuilder([prepared], spec.create_fitter().fit_seed([prepared], 0), False)
    (scored,), (stage,) = builder.score(scoring), builder.build_stages(scoring, spec.threshold)
    monitor = Detector.fit(entity, model, scoring).monitor(continues_training=entity.continues_training)
    scores, alarms = stream_chunks(monitor, np.split(entity.test.values, np.sort(rng.integers(0, 41, 8))))
    rows = list_evaluated_rows(prepared)
    np.testing.assert_allclose(scores[rows], scored.inputs.scores)
    np.testing.assert_array_equal(alarms[rows], stage.flag_sequences(scored.inputs.scores, scored.entity.test))
    assert np.isinf(scores).tolist() == [row < min(before, rows[0]) for row in range(40)]


def test_the_detector_from_the_command_line_flags_what_its_cell_flags_on_skab(
    sweep, command, results, real_data, tmp_path
):
    arguments = "dataset=skab", "model=pca", "threshold=auto", f"data_dir={real_data}"
    sweep(*arguments)
    assert command("detect", "fit", f"detector={tmp_path / 'saved'}", *arguments)[0] == 0
    (entity,), _ = load(Skab(), Path(real_data))
    detector, expected = Detector.load(tmp_path / "saved"), benchmark.load_scores(results.directory, data_dir=real_data)
    alarms = np.concatenate([detector.score(sequence).alarm for sequence in entity.test])
    is_evaluated = np.isfinite(expected["score"].to_numpy())
    np.testing.assert_array_equal(alarms[is_evaluated], expected["alarm"][is_evaluated])
    (cell,) = results.load_cells()
    assert alarms[is_evaluated & ~entity.labels].mean() == pytest.approx(cell.metrics["false_alarm_rate"])
    for data in Skab(), entity:
        metrics = benchmark.run(data, Pca(), threshold="auto", data_dir=real_data).metrics
        assert drop_fit_time(metrics) == pytest.approx(drop_fit_time(cell.metrics))


@pytest.mark.parametrize("name", ["uae", "ensemble", "linear_forecaster"])
def test_python_defaults_equal_those_of_the_command_line(name):
    dataset = Synthetic(window=24, stride=3, gauss_window=77, kernel_sigma=2.5)
    by_name = RunSpec.from_components(dataset, name)
    by_class = RunSpec.from_components(dataset, type(by_name.model)(), type(by_name.scoring)())
    assert by_class.model.window == by_name.model.window == 24 and by_class.scoring == by_name.scoring
    assert by_class.device == "auto"


@pytest.mark.parametrize("group", ["model", "scoring", "threshold"])
def test_an_option_built_by_name_equals_the_one_that_omegaconf_resolves(group):
    for name in list_options(group):
        assert repr(build_option(group, name, Skab())) == repr(build_component(load_settings(group, name))), name
