"""Synchronize an MLflow store with the result files: exactly one terminated run for each record."""

__lazy_modules__ = ["mlflow", "mlflow.entities", "sqlalchemy"]

import json
import logging
import os
import shlex
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag
from sqlalchemy import make_url

from benchmark.tracking.directory_id import get_directory_id
from benchmark.tracking.sqlite_store import ARTIFACT_DIRECTORY, SqliteStore
from benchmark.tracking.sweeps import SWEEPS_TAG, SweepRecord, index_sweep_ids, load_sweeps

log = logging.getLogger(__name__)

KEY_TAG, VERSION_TAG, OWNER_TAG = "benchmark.key", "benchmark.version", "benchmark.results_id"
NAME_TAG = "mlflow.runName"
LISTED_TAGS = KEY_TAG, VERSION_TAG, OWNER_TAG, NAME_TAG, SWEEPS_TAG
LOCK_NAME = ".benchmark-mlflow.lock"
MAX_TAG_LENGTH = 5000
MAX_KEY_LOOKUPS = 100  # for more records than this, one listing of the whole experiment is faster
# Without these, `mlflow ui` reports usage and starts a dozen worker processes.
UI_COMMAND = "MLFLOW_DISABLE_TELEMETRY=true MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false mlflow ui --workers 1"


@dataclass(frozen=True)
class Run:
    """The immutable content of an MLflow run."""

    params: dict[str, Any]
    metrics: dict[str, float]
    tags: dict[str, Any]
    status: str = "FINISHED"  # or FAILED, or KILLED for a pruned trial
    dataset: tuple[str, str] | None = None  # name and fingerprint
    curves: dict[str, list[float]] = field(default_factory=dict)  # metrics with one value per step
    artifacts: dict[Path, str | None] = field(default_factory=dict)  # each file's directory in the run
    end_time: float = 0  # Unix time; 0 means the time of logging
    duration_s: float = 0


class Record(NamedTuple):
    """A run that the store must contain. `build_run` is called only if the store lacks this `key` and `version`."""

    key: str
    version: str
    name: str
    build_run: Callable[[], Run]


class StoredRun(NamedTuple):
    id: str
    version: str | None  # None if logging was interrupted
    owner: str | None
    name: str | None
    sweep_ids: list[str]


class Tracker:
    """The only writer to the MLflow store of a results directory.

    A failure of the store is logged and kept in `error`, not raised: the next command logs what is missing. Several
    results directories can share a store, and each deletes only the runs that it logged.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.configured_uri = os.environ.get("MLFLOW_TRACKING_URI")
        self.default_store = SqliteStore(directory / "mlflow.db")
        self.uri = self.configured_uri or self.default_store.uri
        self.experiments: dict[str, Any] = {}
        self.sweeps = {sweep.id: sweep for sweep in load_sweeps(directory)}
        self.sweep_ids = index_sweep_ids(self.sweeps.values())
        self.error: Exception | None = None

    @cached_property
    def sqlite_store(self) -> SqliteStore | None:
        is_sqlite = self.uri.startswith("sqlite:///")
        return SqliteStore(Path(make_url(self.uri).database or "").resolve()) if is_sqlite else None

    @cached_property
    def owner(self) -> str | None:
        """This directory's ID in a shared store, or None if the store is inside the directory."""
        return None if self.sqlite_store == self.default_store else get_directory_id(self.directory)

    @cached_property
    def client(self) -> Any:
        if self.sqlite_store:
            self.sqlite_store.prepare(may_set_aside=not self.owner)
            if not self.owner:
                self.sqlite_store.disable_wal()
        return MlflowClient(self.uri)

    def add_sweep(self, sweep: SweepRecord) -> None:
        """Save or replace a sweep's record. Later calls of `sync_runs` tag its runs."""
        sweep.save(self.directory)
        self.sweeps[sweep.id] = sweep
        self.sweep_ids = index_sweep_ids(self.sweeps.values())

    def sync_runs(
        self, experiment: str, records: Sequence[Record], is_obsolete: Callable[[str], bool] | None = None
    ) -> None:
        """Log each record that the store lacks, and delete this directory's other runs with the same key.

        Args:
            experiment: The experiment's name. It is created if necessary.
            records: The runs to log. An existing run gets its record's name and the IDs of its sweeps.
            is_obsolete: Tells, from the key of a run without a record, whether to delete it.
        """
        if self.error:
            return
        with self._lock_store():
            experiment_id, keys = self._open_experiment(experiment).experiment_id, {record.key for record in records}
            stored_runs = self._list_runs(
                experiment_id, None if is_obsolete or len(keys) > MAX_KEY_LOOKUPS else [*keys]
            )
            for record in {record.key: record for record in records}.values():
                self._sync_record(experiment_id, record, stored_runs[record.key])
            for key in filter(is_obsolete, stored_runs.keys() - keys) if is_obsolete else ():
                self._delete_owned_runs(stored_runs[key])

    def sync_views(self, experiment: str, sweeps: Sequence[SweepRecord]) -> None:
        """Save each sweep's view in the experiment, unless the experiment has it already."""
        if self.error:
            return
        with self._lock_store():
            stored = self._open_experiment(experiment)
            for key, value in (sweep.to_view_tag() for sweep in sweeps):
                if key not in stored.tags:
                    self.client.set_experiment_tag(stored.experiment_id, key, value)
                    stored.tags[key] = value

    def describe_ui(self, *experiments: str, sweep: SweepRecord | None = None) -> list[str]:
        """Return the lines that tell how to open the runs of `experiments`, or only those of `sweep`.

        Each experiment must have the view of `sweep`: the UI looks for it in whichever one it loads first.
        """
        experiment_ids = [self.experiments[name].experiment_id for name in experiments if name in self.experiments]
        if not experiment_ids or self.error:
            return []
        query = [f"viewStateShareKey={sweep.id}"] if sweep else []
        route = f"experiments/{experiment_ids[0]}/runs"
        if len(experiment_ids) > 1:
            route = "compare-experiments/s"
            query.append(f"experiments={quote(json.dumps(experiment_ids, separators=(',', ':')))}")
        page = f"/#/{route}?{'&'.join(query)}".removesuffix("?")
        if self.uri.startswith("http"):
            return [f"MLflow runs: {self.uri.rpartition('@')[2].rstrip('/')}{page}"]
        store = '"$MLFLOW_TRACKING_URI"' if self.configured_uri else shlex.quote(self.uri)
        return [f"MLflow: {UI_COMMAND} --backend-store-uri {store}", f"  then open http://127.0.0.1:5000{page}"]

    @contextmanager
    def _lock_store(self) -> Iterator[None]:
        """Exclude other commands on this results directory, and turn any exception into `error`."""
        try:
            with FileLock(self.directory / LOCK_NAME):
                yield
        except Exception as error:
            self.error = error
            log.error("MLflow failed: %s\nThe results are saved, and the same command will log them.", error)

    def _open_experiment(self, name: str) -> Any:
        if name not in self.experiments:
            store = self.sqlite_store
            if not self.client.get_experiment_by_name(name):
                # Without this tag the UI opens on its page for language models.
                tags = {"mlflow.experimentKind": "custom_model_development"}
                self.client.create_experiment(name, store and store.artifact_location, tags)
            experiment = self.experiments[name] = self.client.get_experiment_by_name(name)
            if experiment.lifecycle_stage == "deleted":  # this also restores superseded runs, which the sync deletes
                self.client.restore_experiment(experiment.experiment_id)
            location = experiment.artifact_location
            if store and not self.owner and location.endswith(ARTIFACT_DIRECTORY):
                store.move_artifact_location(experiment.experiment_id, location)
        return self.experiments[name]

    def _sync_record(self, experiment_id: str, record: Record, stored_runs: list[StoredRun]) -> None:
        matches = [run for run in stored_runs if run.version == record.version]
        current = min(matches, key=lambda run: run.owner != self.owner, default=None)
        self._delete_owned_runs([run for run in stored_runs if run is not current])
        sweep_ids = dict.fromkeys([*(current.sweep_ids if current else []), *self.sweep_ids.get(record.key, [])])
        tags = {SWEEPS_TAG: " ".join(sweep_ids)[-MAX_TAG_LENGTH:]} if sweep_ids else {}
        if not current:
            self._log_run(experiment_id, record, tags)
            return
        if tags and list(sweep_ids) != current.sweep_ids:
            self.client.log_batch(current.id, tags=[RunTag(SWEEPS_TAG, tags[SWEEPS_TAG])])
        if current.owner == self.owner and current.name != _truncate_name(record):
            self.client.update_run(current.id, name=_truncate_name(record))

    def _delete_owned_runs(self, runs: list[StoredRun]) -> None:
        for run in runs:
            if run.owner == self.owner:
                self.client.delete_run(run.id)

    def _list_runs(self, experiment_id: str, keys: Sequence[str] | None) -> dict[str, list[StoredRun]]:
        """Return the active runs with these keys, or with any key, by key."""
        list_rows = self.sqlite_store.list_runs if self.sqlite_store else self._search_runs
        runs_by_key = defaultdict(list)
        for run_id, status, key, version, owner, name, sweep_ids in list_rows(experiment_id, keys, LISTED_TAGS):
            if key:  # a run without this tag was logged by other code
                version = None if status == "RUNNING" else version
                runs_by_key[key].append(StoredRun(run_id, version, owner, name, (sweep_ids or "").split()))
        return runs_by_key

    def _search_runs(
        self, experiment_id: str, keys: Sequence[str] | None, tag_names: Sequence[str]
    ) -> list[tuple[Any, ...]]:
        """Like `SqliteStore.list_runs`, through the client: for any store, at about 2 ms per run."""
        rows = []
        for condition in [""] if keys is None else [f"tags.`{tag_names[0]}` = '{key}'" for key in keys]:
            token = None
            while True:
                page = self.client.search_runs([experiment_id], condition, max_results=5000, page_token=token)
                rows += [(run.info.run_id, run.info.status, *map(run.data.tags.get, tag_names)) for run in page]
                if not (token := page.token):
                    break
        return rows

    def _log_run(self, experiment_id: str, record: Record, extra_tags: dict[str, str]) -> None:
        run = record.build_run()
        tags = {name: str(value)[:MAX_TAG_LENGTH] for name, value in run.tags.items()} | extra_tags
        tags |= {KEY_TAG: record.key, VERSION_TAG: record.version} | ({OWNER_TAG: self.owner} if self.owner else {})
        end_ms = int((run.end_time or time.time()) * 1000)
        start_ms = end_ms - round(run.duration_s * 1000)
        run_id = self.client.create_run(experiment_id, start_ms, tags, _truncate_name(record)).info.run_id
        series = {name: [value] for name, value in run.metrics.items()} | run.curves
        metrics = [
            Metric(name, value, end_ms, step) for name, values in series.items() for step, value in enumerate(values)
        ]
        self.client.log_batch(run_id, metrics, [Param(name, str(value)) for name, value in run.params.items()])
        if run.dataset:
            self.client.log_inputs(run_id, [DatasetInput(Dataset(*run.dataset, "code", '{"tags": {}}'))])
        for path, artifact_directory in run.artifacts.items():
            self.client.log_artifact(run_id, str(path), artifact_directory)
        self.client.set_terminated(run_id, run.status, end_ms)


def _truncate_name(record: Record) -> str:
    """MLflow's SQL schema holds 250 characters. A longer name ends with the key, so it stays unique."""
    return record.name if len(record.name) <= 250 else f"{record.name[:220]}... {record.key[:20]}"
