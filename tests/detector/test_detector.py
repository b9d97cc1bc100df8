import io
import json
import os
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest

from benchmark import Detector
from benchmark.core.exceptions import InputError
from benchmark.datasets.synthetic import Synthetic
from benchmark.detector.alarms import AlarmLog
from benchmark.models.baselines import RawSignal
from benchmark.models.contract import recording
from benchmark.models.ensemble import Ensemble
from benchmark.models.estimator import Estimator
from benchmark.models.pca import Pca
from benchmark.models.uae import Uae
from benchmark.scoring.functions import DynamicGaussian
from benchmark.thresholds.labelled import TopK

TRAIN, TEST = (
    pd.DataFrame(recording(rows, 6, seed), columns=list("abcdef"), dtype=float) for rows, seed in [(400, 0), (90, 1)]
)
TEST.loc[50:60, "c"] += 1.5
TEST.loc[[0, 30, 31], "a"] = np.nan


def test_a_detector_that_looks_ahead_is_late_by_its_delay():
    detector = Detector.fit(TRAIN, Ensemble(window=20), DynamicGaussian(window=50, sigma=2))
    monitor = detector.monitor()
    parts = [monitor(TEST[:3]), monitor(TEST[3:40]), monitor(TEST[40:], last=True)]
    assert detector.delay == 7 and [(part.first_row, len(part.score)) for part in parts] == [(0, 0), (0, 33), (33, 57)]


@pytest.mark.parametrize("direction", [1, -1])
def test_a_day_long_step_stays_alarmed_and_names_its_sensor(direction):
    (plant,) = Synthetic(channels=51, events=0, train_rows=3 * 1440, test_rows=3 * 1440).read_entities(Path())
    detector, rows = Detector.fit(plant, Ensemble(window=32)), plant.test.values.copy()
    rows[1440:2880, 16] += direction * 6
    readings = detector.score(rows)
    (alarm,) = AlarmLog(detector).feed(readings)
    assert alarm.start == 1440 and 2879 <= alarm.end < 3000 and alarm.sensors == ["sensor 17"]


def test_memory_stays_flat():
    monitor, chunk = (
        Detector.fit(TRAIN, Uae(window=16, max_epochs=1), DynamicGaussian(window=70)).monitor(),
        TRAIN.to_numpy(),
    )
    tracemalloc.start()
    sizes = [(monitor(chunk).first_row, tracemalloc.get_traced_memory()[0])[1] for _ in range(200)]
    tracemalloc.stop()
    assert sizes[-1] - sizes[20] < 180 * chunk.nbytes / 50


def test_false_alarms_a_week_set_the_threshold():
    thresholds = [Detector.fit(TRAIN, Pca(), false_alarms_per_week=n, rate_hz=1 / 60).threshold for n in (1, 500)]
    assert thresholds[0] > thresholds[1]
    assert "too few to confirm" in Detector.fit(TRAIN, Pca(), false_alarms_per_week=1, rate_hz=1).notes[-1]
    with pytest.raises(InputError, match="training data alone"):
        Detector.fit(TRAIN, Pca(), threshold=TopK())


@pytest.mark.parametrize(
    ("pattern", "damage", "message"),
    [
        ("*.safetensors", lambda content: content[:-20], "damaged"),
        ("*.safetensors", lambda content: content[:-1] + b"\7", "CRC-32"),
        ("*.json", lambda content: content[:50], "damaged"),
        ("*.json", lambda content: content.replace(b"Pca", b"os.system"), "was changed"),
        ("*.json", lambda content: content.replace(b'"format": 3', b'"format": 4'), "upgrade the package"),
    ],
)
def test_a_damaged_detector_is_refused(tmp_path, pattern, damage, message):
    Detector.fit(TRAIN, Pca()).save(tmp_path)
    (path,) = tmp_path.glob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        Detector.load(tmp_path)


def test_saving_is_explicit_about_what_it_cannot_do(tmp_path):
    class Mine(RawSignal):
        pass

    with pytest.raises(InputError, match="IsolationForest cannot be saved"):
        Detector.fit(TRAIN, Estimator(IsolationForest(n_estimators=3))).save(tmp_path)
    (detector := Detector.fit(TRAIN, Mine())).save(tmp_path)
    assert json.loads((tmp_path / "detector.json").read_text())["pipelines"][0]["model"]["kind"] == "Mine"
    with pytest.raises(InputError, match="needs the class Mine"):
        Detector.load(tmp_path)
    with pytest.raises(InputError, match="already holds a detector"):
        detector.save(tmp_path)
    replace(detector, notes=["second"]).save(tmp_path, overwrite=True)
    assert Detector.load(tmp_path, [Mine]).notes == ["second"] and len(list(tmp_path.glob("arrays-*"))) == 1


@pytest.mark.parametrize("resample", [[], ["dataset.resample=2s"]])
def test_a_file_and_standard_input_give_the_same_alarms(command, tmp_path, monkeypatch, resample):
    for name, frame in ("train", TRAIN), ("test", TEST):
        timed = frame.rename(columns={"c": "=c"}).assign(time=pd.date_range("2024-01-01", periods=len(frame), freq="s"))
        (tmp_path / f"{name}.csv").write_text("Export\n" + timed.to_csv(sep=";", decimal=",", index=False))
    detector_override = f"detector={tmp_path / 'saved'}"
    assert (
        command("detect", "fit", detector_override, f"dataset.train={tmp_path}/train.csv", "model=pca", *resample)[0]
        == 0
    )
    code, from_file = command("detect", detector_override, f"input={tmp_path}/test.csv", "gap=5")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((tmp_path / "test.csv").read_bytes())))
    live = command("detect", detector_override, "gap=5")[1].splitlines()
    assert code == 0 and [line for line in live if not line.startswith("started")] == from_file.splitlines()
    assert any(line.startswith("ended,2024-01-01 00:00:50,") and line.endswith(",yes,'=c") for line in live)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"time,a,b,d,e,f\n2024-01-01 00:00:00,1,1,1,1,1\n")))
    assert "has no column '=c'" in command("detect", detector_override)[1]


def test_mlflows_command_line_predicts_and_the_saved_wheel_loads_the_detector(tmp_path):
    (detector := Detector.fit(TRAIN, Pca())).save(tmp_path / "saved")
    TEST.to_csv(tmp_path / "rows.csv", index=False)
    wheel = tmp_path / "saved" / (tmp_path / "saved/requirements.txt").read_text().split()[-1]
    subprocess.run([sys.executable, "-m", "zipfile", "-e", wheel, tmp_path / "site"], check=True)
    arguments = "-m", "saved", "-i", "rows.csv", "-t", "csv", "-o", "predictions.json", "--env-manager", "local"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    subprocess.run(
        [sys.executable, "-m", "mlflow", "models", "predict", *arguments], cwd=tmp_path, env=environment, check=True
    )
    predictions = pd.DataFrame(json.loads((tmp_path / "predictions.json").read_text())["predictions"])
    np.testing.assert_allclose(predictions["score"], detector.score(TEST).score, rtol=1e-4)
    assert list((tmp_path / "site/benchmark/scoring/__pycache__").glob("*.nbi")), "another copy of the package ran"
