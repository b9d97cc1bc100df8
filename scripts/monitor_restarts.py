"""Kill a live monitor 20 times, and compare its alarms with those of an undisturbed run, on simulated data."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmark import Detector

KILL_COUNT, ROW_COUNT = 20, 4200


def simulate_plant(start: str, seed: int) -> pd.DataFrame:
    times = pd.date_range(start, periods=ROW_COUNT, freq="min", name="time")
    noise = np.random.default_rng(seed).normal(0, 0.03, (ROW_COUNT, 4))
    return pd.DataFrame(np.sin(np.arange(ROW_COUNT) / 8)[:, None] + noise, times, list("abcd"))


def run_monitor(directory: Path, name: str, lines: list[bytes], kill_row: int | None, rng: np.random.Generator) -> None:
    """Replay `lines` from the start. From shortly before `kill_row` they arrive one by one, until the kill."""
    arguments = "-m", "benchmark", "detect", f"detector={directory / 'detector'}", f"checkpoint={directory / name}"
    state_path = directory / name / "monitor-state.safetensors"
    with (directory / f"{name}.csv").open("ab") as output:
        process = subprocess.Popen([sys.executable, *arguments], stdin=subprocess.PIPE, stdout=output, bufsize=0)
    if kill_row is None:
        process.communicate(b"".join(lines))
        return
    start_time = time.time()
    process.stdin.write(b"".join(lines[: kill_row - 60]))
    while not state_path.exists() or state_path.stat().st_mtime < start_time:
        time.sleep(0.01)
    for line in lines[kill_row - 60 : kill_row]:
        process.stdin.write(line)
        time.sleep(rng.uniform(0, 0.004))
    process.kill()
    process.wait()


def main() -> None:
    rng, frame = np.random.default_rng(0), simulate_plant("2024-04-01", 1)
    for index, start in enumerate(range(180, ROW_COUNT, 100)):
        frame.iloc[start : start + 18, index % 4] += np.nan if index % 5 == 0 else 3
    lines = frame.to_csv().encode().splitlines(keepends=True)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        Detector.fit(simulate_plant("2024-03-01", 0)).save(directory / "detector")
        run_monitor(directory, "undisturbed", lines, None, rng)
        for kill_row in [*(200 * np.arange(1, KILL_COUNT + 1) + rng.integers(-20, 20, KILL_COUNT)), None]:
            run_monitor(directory, "killed", lines, kill_row, rng)
        expected, actual = ((directory / f"{run}.csv").read_text().splitlines() for run in ("undisturbed", "killed"))
    print(f"{len(expected)} lines undisturbed and {len(actual)} after {KILL_COUNT} kills; equal: {actual == expected}")
    sys.exit(actual != expected)


if __name__ == "__main__":
    main()
