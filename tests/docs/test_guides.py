import re

import pytest

from tests.docs.guides import run_command_line, run_guide

EXPECTED_PATTERNS = {
    "tutorial.md": ["chance: always on", "linear_forecaster +gauss_s", "score.sensor 1", "Saved pca with gauss_d"],
    "your-data.md": [
        "Recommended for files: .* and auto",
        "injected",
        "time: from 2024-03-01 00:00:00 to 2024-03-05 23:59:00, a row every 0:01:00",
        r"ended,2024-03-06 10:00:00,.*,Pressure\n",
        "started,2024-03-06 10:00:00",
        "flagged rows from 2024-03-06 10:00:00",
        r"\nPressure\n",
    ],
    "your-model.md": [
        r"median \(window=20\)",
        "Changed settings: model.max_epochs=5",
        "theirs, own score",
        "iforest, own score",
    ],
    "extending.md": [
        "row_recall",
        "Simulated data: pumps",
        "Saved pca with robust_z and sigma",
        r"by pump: \[1.0, 1.0\]",
    ],
}


@pytest.mark.parametrize("guide", EXPECTED_PATTERNS)
def test_the_guide_runs_as_written(guide, tmp_path, monkeypatch, capsys, copy_empty_store):
    (tmp_path / "results").mkdir()
    copy_empty_store(tmp_path / "results/runs")
    output = run_guide(guide, tmp_path, monkeypatch, capsys)
    assert [pattern for pattern in EXPECTED_PATTERNS[guide] if not re.search(pattern, output)] == [], output


@pytest.mark.parametrize("name", ["data", "detect", "report"])
def test_each_command_is_also_a_module(name, monkeypatch, capsys):
    run_command_line(f"python -m benchmark.{name} --help", monkeypatch, capsys)
    assert capsys.readouterr().out.startswith(f"usage: benchmark {name} ")
