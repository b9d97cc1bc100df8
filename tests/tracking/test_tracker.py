"""The MLflow store follows the result files, after deletion, corruption or relocation."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts

from benchmark.tracking.sqlite_store import SqliteStore
from benchmark.tracking.tracker import LISTED_TAGS, Record, Run, Tracker
from tests.helpers import list_mlflow_runs

EXPERIMENT = "benchmark"


@pytest.fixture
def directory(tmp_path, copy_empty_store):
    copy_empty_store(tmp_path / "out")
    return tmp_path / "out"


def sync_records(directory, artifact=None, **versions):
    """Sync one record for each key, with a new tracker, as a new command would."""
    directory.mkdir(exist_ok=True)
    tracker, artifacts = Tracker(directory), {artifact: None} if artifact else {}
    build_run = partial(Run, {}, {}, {}, artifacts=artifacts)
    tracker.sync_runs(
        EXPERIMENT, [Record(key, version, f"{key} {version}", build_run) for key, version in versions.items()]
    )
    assert tracker.error is None
    return tracker


def list_run_names(directory):
    return sorted(run.info.run_name for run in list_mlflow_runs(directory))


def test_directories_that_share_a_store_delete_only_their_own_runs(directory, tmp_path, monkeypatch):
    sync_records(directory, report="local")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{directory}/mlflow.db")
    sync_records(tmp_path / "a", report="a1")
    shutil.copytree(tmp_path / "a", tmp_path / "copy")
    sync_records(tmp_path / "copy", report="copy")
    assert list_run_names(directory) == ["report a1", "report copy", "report local"]
    sync_records((tmp_path / "a").rename(tmp_path / "moved"), report="a2")
    assert list_run_names(directory) == ["report a2", "report copy", "report local"]


def test_concurrent_commands_log_each_record_once(directory):
    def sync_each_key(_):
        tracker = Tracker(directory)
        for key in "abcd":
            tracker.sync_runs(EXPERIMENT, [Record(key, "1", key, partial(Run, {}, {}, {}))])
        return tracker.error

    with ThreadPoolExecutor(3) as executor:
        assert list(executor.map(sync_each_key, range(3))) == [None] * 3
    assert list_run_names(directory) == list("abcd")


def test_restoring_a_deleted_experiment_revives_no_superseded_run(directory):
    sync_records(directory, cell="old")
    tracker = sync_records(directory, cell="new")
    tracker.client.delete_experiment(tracker.experiments[EXPERIMENT].experiment_id)
    sync_records(directory, cell="new")
    assert list_run_names(directory) == ["cell new"]


def test_a_restored_older_store_catches_up_with_every_cell_and_deleted_run(sweep, directory, tmp_path):
    sweep("seed=0")
    shutil.copy(directory / "mlflow.db", tmp_path / "backup.db")
    sweep("seed=1,2")
    shutil.copy(tmp_path / "backup.db", directory / "mlflow.db")
    (run,) = list_mlflow_runs(directory)
    MlflowClient(Tracker(directory).uri).delete_run(run.info.run_id)
    sweep("seed=1")
    assert sorted(run.data.params["seed"] for run in list_mlflow_runs(directory)) == ["0", "1", "2"]


@pytest.mark.parametrize("kept_bytes", [0, 50_000])
def test_a_truncated_store_is_set_aside_and_rebuilt(directory, kept_bytes, monkeypatch, copy_empty_store):
    if kept_bytes:  # creating a store takes seconds, and the other case covers it
        monkeypatch.setattr(SqliteStore, "_create_database", lambda _: copy_empty_store(directory))
    content = (directory / "mlflow.db").read_bytes()[:kept_bytes]
    (directory / "mlflow.db").write_bytes(content)
    sync_records(directory, cell="1")
    assert list_run_names(directory) == ["cell 1"]
    assert [path.read_bytes() for path in directory.glob("mlflow.db.damaged-*")] == [content]


@pytest.mark.parametrize("name", ["run%20a", "run?x", "my runs #1"])
def test_the_store_and_its_artifacts_stay_in_a_directory_that_moves(directory, tmp_path, name):
    sync_records(directory, Path(__file__), before="1")
    moved = directory.rename(tmp_path / name)
    tracker = sync_records(moved, Path(__file__), after="1")
    assert [path.name for path in tmp_path.iterdir()] == [name]
    runs = list_mlflow_runs(moved)
    assert len(list(moved.glob("mlartifacts/*/artifacts/*.py"))) == len(runs) == 2
    for run in runs:
        path = download_artifacts(run_id=run.info.run_id, artifact_path=Path(__file__).name, tracking_uri=tracker.uri)
        assert Path(path).read_bytes() == Path(__file__).read_bytes()


def test_the_store_leaves_write_ahead_mode(directory):
    with closing(sqlite3.connect(directory / "mlflow.db")) as connection:
        connection.execute("PRAGMA journal_mode=WAL")
    sync_records(directory, cell="1")
    with closing(sqlite3.connect(directory / "mlflow.db")) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("delete",)


def test_listing_by_sql_equals_mlflows_search(directory):
    sync_records(directory, a="1", b="1")
    tracker = sync_records(directory, a="2")
    experiment_id = tracker.experiments[EXPERIMENT].experiment_id
    tracker.client.create_run(experiment_id)
    for keys, run_count in (None, 3), (["a", "c"], 1), ([], 0):
        arguments = experiment_id, keys, LISTED_TAGS
        rows = tracker.sqlite_store.list_runs(*arguments)
        assert len(rows) == run_count and set(rows) == set(tracker._search_runs(*arguments))
