"""What an operator is told, from a file and from a stream."""

import io
import json
import sys

import numpy as np
import pandas as pd
import pytest

from benchmark import Detector
from benchmark.detector.alarms import AlarmLog
from benchmark.detector.health import count_run_rows

TRAIN_ROWS = 900


def simulate_plant(row_count, start="2024-03-20", step="10min", seed=1):
    rng, time = np.random.default_rng(seed), pd.date_range(start, periods=row_count, freq=step, name="Time")
    load = np.sin(np.arange(row_count) / 8) + rng.normal(0, 0.03, (3, row_count))
    return pd.DataFrame({"Flow": 40 + 5 * load[0], "Pressure": 3 + load[1], "Temp": 20 - load[2], "Spare": 0.0}, time)


@pytest.fixture(scope="module")
def detector_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("detector")
    Detector.fit(simulate_plant(TRAIN_ROWS, "2024-03-01", seed=0), false_alarms_per_week=1).save(directory)
    return directory


@pytest.fixture
def pipe_text(command, monkeypatch, capsys, detector_directory):
    def run(text, *arguments):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        exit_code, output = command("detect", f"detector={detector_directory}", "format=jsonl", *arguments)
        assert exit_code == 0, output
        return [json.loads(line) for line in output.splitlines() if line.startswith("{")], output

    return run


@pytest.fixture
def detect(pipe_text, tmp_path):
    """Return a function that gives a frame's alarms, after checking that a file and a stream give the same."""

    def run(frame, *arguments):
        frame.to_csv(tmp_path / "rows.csv")
        from_file, output = pipe_text("", f"input={tmp_path / 'rows.csv'}", *arguments)
        from_stream, _ = pipe_text(frame.to_csv(), *arguments)
        assert [line for line in from_stream if line["status"] != "started"] == from_file
        return from_file, output

    return run


def summarize_alarms(alarms, frame):
    return [
        (alarm["status"], alarm["kind"], frame.index.get_loc(alarm["start"]), *alarm["sensors"][:1]) for alarm in alarms
    ]


def test_a_fault_during_a_lasting_change_gets_its_own_alarm(detect):
    frame = simulate_plant(700)
    frame.iloc[100:, 3] = 1
    frame.iloc[500:530, 1] -= 3
    alarms = [alarm[1:] for alarm in summarize_alarms(detect(frame)[0], frame)]
    assert sorted(alarms) == [("anomaly", 100, "Spare"), ("anomaly", 500, "Pressure")]


def test_an_acknowledged_level_is_normal_and_a_departure_from_it_is_not(command, detector_directory, tmp_path):
    frame = simulate_plant(600).assign(Spare=70.0)
    frame.to_csv(tmp_path / "recent.csv")
    Detector.load(detector_directory).save(tmp_path / "copy")
    arguments = f"detector={tmp_path / 'copy'}", f"input={tmp_path / 'recent.csv'}", "sensors=spare"
    assert command("detect", "acknowledge", *arguments) == (0, "Spare: the level 70 is acknowledged as normal\n")
    frame.iloc[400:420, 3] = 75
    detector = Detector.load(tmp_path / "copy")
    (alarm,) = AlarmLog(detector).feed(detector.score(frame), frame.index)
    assert (alarm.start, alarm.sensors) == (frame.index[400], ["Spare"])


def test_the_default_gap_follows_the_rate_and_gap_takes_a_duration(detect):
    frame = simulate_plant(700)
    frame.iloc[100:600:50, 0] += 15
    assert [alarm[2] for alarm in summarize_alarms(detect(frame)[0], frame)] == list(range(100, 600, 50))
    assert len(detect(frame, "gap=9h")[0]) == len(detect(frame, "gap=54")[0]) == 1


@pytest.mark.parametrize(("value", "kind"), [(np.nan, "no data"), (np.inf, "no data"), (20.0, "frozen")])
def test_a_dead_sensor_is_reported_until_it_returns(detect, value, kind):
    frame = simulate_plant(400)
    frame.iloc[100:200, 2] = frame.iloc[300:, 2] = value
    faults, delay = [alarm for alarm in detect(frame)[0] if alarm["kind"] != "anomaly"], int(kind == "frozen")
    assert summarize_alarms(faults, frame) == [
        ("ended", kind, 100 + delay, "Temp"),
        ("ongoing", kind, 300 + delay, "Temp"),
    ]
    assert [alarm["end"] for alarm in faults] == [str(frame.index[199]), str(frame.index[-1])]


def test_rows_without_a_score_are_reported_unless_they_continue_the_training_rows(detect):
    alarms, output = detect(frame := simulate_plant(8))
    assert summarize_alarms(alarms, frame) == [("unscored", "unscored", 0)] and "8 rows from 2024-03-20" in output
    assert detect(simulate_plant(TRAIN_ROWS + 8, "2024-03-01")[TRAIN_ROWS:]) == ([], "")


@pytest.mark.parametrize(
    "mask", ["exclude=[[2024-03-21T09:20,2024-03-22T02:00]]", "running=flow>10", "running=Mode==1"]
)
def test_a_planned_stop_can_be_masked(detect, mask):
    frame = simulate_plant(600).assign(Mode=1)
    frame.iloc[200:300] = 0
    frame.iloc[500:510, 1] -= 3
    assert ("ended", "anomaly", 200) in [alarm[:3] for alarm in summarize_alarms(detect(frame)[0], frame)]
    assert summarize_alarms(detect(frame, mask)[0], frame) == [("ended", "anomaly", 500, "Pressure")]


@pytest.mark.parametrize("is_replayed", [False, True])
def test_a_monitor_that_is_restarted_twenty_times_writes_the_alarms_of_one_run(pipe_text, tmp_path, is_replayed):
    frame = simulate_plant(700)
    frame.iloc[100:, 3], frame.iloc[300:380, 2], frame.iloc[500:530, 1] = 1, np.nan, 0
    expected, lines = pipe_text(frame.to_csv())[0], []
    stops = [*np.sort(np.random.default_rng(0).choice(np.arange(40, 700), 20, replace=False)), 700]
    for start, stop in zip([0, *stops], stops):
        lines += pipe_text(frame[0 if is_replayed else start : stop].to_csv(), f"checkpoint={tmp_path}")[0]
    actual, expected = ([line for line in run if line["status"] != "ongoing"] for run in (lines, expected))
    assert actual == expected and len(expected) >= 5


def test_one_detector_monitors_several_machines_and_names_them(command, tmp_path):
    def write_machines(name, row_count, start):
        frames = [
            simulate_plant(row_count, start, seed=seed).assign(Unit=unit) for seed, unit in enumerate(["A", "=B"])
        ]
        frames[1]["Flow"] += 100
        frames[1].iloc[200:210, 1] -= 3 * (name == "later")
        pd.concat(frames).sort_index(kind="stable").to_csv(tmp_path / f"{name}.csv")
        return tmp_path / f"{name}.csv"

    detector, train = f"detector={tmp_path / 'saved'}", write_machines("train", TRAIN_ROWS, "2024-03-01")
    assert command("detect", "fit", detector, f"dataset.train={train}", "dataset.entity_column=Unit")[0] == 0
    output = command(
        "detect", detector, f"input={write_machines('later', 400, '2024-03-20')}", f"plot={tmp_path}/plot.svg"
    )[1]
    (alarm,) = [line for line in output.splitlines() if line.startswith("ended")]
    assert alarm.startswith("ended,2024-03-21 09:20:00,") and alarm.endswith("Pressure,'=B")
    assert "Pressure" in (tmp_path / "plot.svg").read_text()


@pytest.mark.parametrize("seed", range(5))
def test_alarms_do_not_depend_on_the_chunks(detector_directory, seed):
    rng, frame, detector = np.random.default_rng(seed), simulate_plant(400), Detector.load(detector_directory)
    for value in np.nan, 0, 99, np.nan, 5:
        start = rng.integers(350)
        frame.iloc[start : start + rng.integers(1, 60), rng.integers(4)] = value

    def list_events(chunks):
        monitor, log = detector.monitor(), AlarmLog(detector)
        return [
            (event.row, event.status, event.alarm.kind, event.alarm.start, event.alarm.end, event.alarm.sensors)
            for readings in map(monitor, chunks)
            for event in log.process_readings(readings, readings.first_row.__add__)
        ]

    assert list_events(np.split(frame.to_numpy(), np.sort(rng.integers(400, size=60)))) == list_events([frame]) != []


def test_run_lengths_match_a_loop():
    flags, counts, expected = np.random.default_rng(0).random((50, 4)) < 0.8, np.array([0, 3, 7, 1]), []
    actual = count_run_rows(flags, counts)
    for row in flags:
        expected.append(counts := (counts + 1) * row)
    np.testing.assert_array_equal(actual, expected)


def test_a_frame_whose_times_follow_the_training_rows_has_no_warmup(detector_directory):
    detector, frame = Detector.load(detector_directory), simulate_plant(TRAIN_ROWS + 8, "2024-03-01")[TRAIN_ROWS:]
    scores = detector.score(frame).score
    assert np.isfinite(scores).all() and np.isinf(detector.score(frame.to_numpy()).score).all()
    monitor = detector.monitor()
    assert [monitor(row).score[0] for row in frame.reset_index().to_dict("records")] == pytest.approx(scores, rel=1e-3)


def test_an_export_with_coarser_rounding_is_not_reported_as_frozen_again_and_again(detect):
    frame = simulate_plant(700)
    frame["Temp"] = frame["Temp"].to_numpy()[np.arange(700) // 25 * 25]
    assert [alarm["kind"] for alarm in detect(frame)[0]].count("frozen") == 2
