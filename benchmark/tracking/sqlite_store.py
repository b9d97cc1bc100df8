"""Operations on a SQLite store that MLflow's client lacks: atomic creation, repair, relocation and fast listing."""

__lazy_modules__ = ["mlflow"]

import json
import logging
import sqlite3
import uuid
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

from mlflow import MlflowClient

from benchmark.storage.files import write_atomically

log = logging.getLogger(__name__)

ARTIFACT_DIRECTORY = "mlartifacts"
BUSY_TIMEOUT_S = 60


@dataclass(frozen=True)
class SqliteStore:
    path: Path

    @property
    def uri(self) -> str:
        """SQLAlchemy decodes %XX in the path, and ends the path at a question mark."""
        return f"sqlite:///{quote(self.path.as_posix(), safe='/: ')}"

    @property
    def artifact_location(self) -> str:
        return self.path.with_name(ARTIFACT_DIRECTORY).as_uri()

    def prepare(self, may_set_aside: bool) -> None:
        """Create the store if it is absent. A damaged one is renamed and replaced if `may_set_aside`, else an error.

        MLflow itself would retry a damaged file for two minutes.
        """
        if self.path.exists() and (damage := self._find_damage()):
            if not may_set_aside:
                raise OSError(f"{self.path} is damaged ({damage}); move it, and it is rebuilt")
            backup_name = f"{self.path.name}.damaged-{uuid.uuid4().hex[:8]}"
            for suffix in "-wal", "-shm", "-journal", "":
                with suppress(FileNotFoundError):
                    self.path.with_name(self.path.name + suffix).rename(self.path.with_name(backup_name + suffix))
            log.warning("%s is damaged (%s). It is kept as %s, and rebuilt.", self.path, damage, backup_name)
        if not self.path.exists():
            self._create_database()

    def disable_wal(self) -> None:
        """Leave the WAL mode that 0.2.0 set, which fails on network file systems, unless the file is in use."""
        with closing(sqlite3.connect(self.path, timeout=0)) as connection, suppress(sqlite3.OperationalError):
            connection.execute("PRAGMA journal_mode=DELETE")

    def move_artifact_location(self, experiment_id: str, old_location: str) -> None:
        """Point an experiment and its runs to the artifact directory beside the store. MLflow has no API for it."""
        if old_location == self.artifact_location:
            return
        parameters = {"id": experiment_id, "old": old_location, "new": self.artifact_location}
        with closing(self._open_connection()) as connection, connection:
            connection.execute("UPDATE experiments SET artifact_location = :new WHERE experiment_id = :id", parameters)
            connection.execute(
                "UPDATE runs SET artifact_uri = :new || substr(artifact_uri, length(:old) + 1) "
                "WHERE experiment_id = :id AND substr(artifact_uri, 1, length(:old)) = :old",
                parameters,
            )

    def list_runs(
        self, experiment_id: str, keys: Sequence[str] | None, tag_names: Sequence[str]
    ) -> list[tuple[Any, ...]]:
        """Return (run ID, status, *tags) of the active runs, without loading their metrics.

        Unless `keys` is None, only the runs whose tag `tag_names[0]` is among `keys` are returned.
        """
        tag_columns = ", (SELECT value FROM tags WHERE tags.run_uuid = runs.run_uuid AND key = ?)" * len(tag_names)
        query = (
            f"SELECT run_uuid, status {tag_columns} FROM runs WHERE experiment_id = ? AND lifecycle_stage = 'active'"
        )
        parameters = [*tag_names, experiment_id]
        if keys is not None:
            query += " AND run_uuid IN (SELECT run_uuid FROM tags WHERE key = ?"
            query += " AND value IN (SELECT value FROM json_each(?)))"
            parameters += [tag_names[0], json.dumps(keys)]
        with closing(self._open_connection()) as connection:
            return connection.execute(query, parameters).fetchall()

    def _open_connection(self) -> sqlite3.Connection:
        return sqlite3.connect(self.path, timeout=BUSY_TIMEOUT_S)

    def _find_damage(self) -> str | None:
        try:
            with closing(self._open_connection()) as connection:
                (check_result,) = connection.execute("PRAGMA quick_check(1)").fetchone()
        except sqlite3.OperationalError:  # locked or unreadable, not corrupt
            raise
        except sqlite3.DatabaseError as error:
            return str(error)
        if not self.path.stat().st_size:
            return "the file is empty"
        return None if check_result == "ok" else " ".join(check_result.split())

    def _create_database(self) -> None:
        """Create the store atomically: MLflow runs many migrations, and cannot open a partly migrated store."""
        with TemporaryDirectory(ignore_cleanup_errors=True) as directory, write_atomically(self.path) as temporary_path:
            template = SqliteStore(Path(directory, "new.db"))
            MlflowClient(template.uri).search_experiments()
            with closing(template._open_connection()) as connection:
                connection.execute("VACUUM INTO ?", [str(temporary_path)])
