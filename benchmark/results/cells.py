"""The schemas of cells and fits, and the store that holds one JSON file for each."""

import gc
import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NotRequired, TypedDict

from pydantic import AfterValidator, TypeAdapter, ValidationError, with_config
from pydantic_core import from_json

from benchmark.core.exceptions import InputError
from benchmark.core.settings import describe_validation_error
from benchmark.metrics.columns import MetricColumns
from benchmark.storage.files import write_json
from benchmark.storage.fingerprint import DIGEST_PATTERN

log = logging.getLogger(__name__)

FORMAT = 3
GROUPS = ("dataset", "model", "scoring", "threshold", "protocol")

type Settings = dict[str, Any]


class DataSummary(TypedDict):
    fingerprint: str
    entities: list[str]
    entity_fingerprints: list[str]
    differences: list[str]  # how the data differs from the published dataset
    simulated: bool
    unmatched_causes: NotRequired[list[str]]


class EntityFit(TypedDict):
    cache_key: NotRequired[str]  # of the cached errors; absent in formats 1 and 2
    fit_s: float
    channels: list[str]  # the preprocessing applied to each channel
    losses: list[list[tuple[float, float | None]]]  # [network][epoch]: training loss and validation loss


class FitRecord(TypedDict):
    cell: str
    entities: dict[str, EntityFit]


def _require_groups[Value](mapping: dict[str, Value]) -> dict[str, Value]:
    if mapping.keys() != set(GROUPS):
        raise ValueError(f"expected the keys {', '.join(GROUPS)}")
    return mapping


@with_config(extra="forbid")
@dataclass
class Cell:
    """The result of one dataset, model, scoring function, threshold and seed."""

    id: str  # a hash of the names, settings, seed and data
    code: str  # a hash of `versions` and of the dataset's code-defined properties
    fit: str  # the ID of the fit record
    seed: int
    names: Annotated[dict[str, str], AfterValidator(_require_groups)]  # the option name of each config group
    settings: Annotated[dict[str, Settings], AfterValidator(_require_groups)]
    # The settings before interpolations such as ${dataset.window} are resolved.
    variants: Annotated[dict[str, Settings], AfterValidator(_require_groups)]
    changed: Settings  # the overrides of the options' YAML files, by dotted key
    data: DataSummary
    deterministic: bool
    output: str  # errors, score or decision
    status: str = "pending"  # pending, done or failed
    error: str = ""
    finished: float = 0  # Unix time
    environment: dict[str, str] = field(default_factory=dict)
    chance: dict[str, dict[str, float]] = field(default_factory=dict)  # the metrics of each chance baseline
    chance_per_entity: dict[str, MetricColumns] = field(default_factory=dict)
    tuning_entities: list[str] = field(default_factory=list)  # those whose test labels selected the model's settings
    source: str = "own"  # or published, for a baseline that ships with the package
    versions: dict[str, str] = field(default_factory=dict)  # the code version of each component
    notes: list[str] = field(default_factory=list)  # shown below each table that contains the cell
    # The fields of a pipeline's Result.
    metrics: dict[str, float] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    per_entity: MetricColumns = field(default_factory=dict)
    lookahead: float = 0
    uses_labels: bool = False
    events: list[dict[str, Any]] = field(default_factory=list)
    by_kind: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def unversioned_release(self) -> str:
        """The release that computed this cell if it recorded no `versions` (0.2.0 or earlier), or else empty."""
        return "" if self.versions else self.environment.get("benchmark", "")

    @property
    def title(self) -> str:
        return " ".join([*(self.names[group] for group in GROUPS[:-1]), f"seed={self.seed}"])


CELL_SCHEMA, FIT_SCHEMA = TypeAdapter(Cell), TypeAdapter(FitRecord)


@dataclass(frozen=True)
class ResultStore:
    """The files `cells/<id>.json` and `fits/<id>.json` in a results directory."""

    directory: Path

    def save(self, cell: Cell) -> None:
        write_json(self.directory / "cells" / f"{cell.id}.json", {"format": FORMAT, **vars(cell)})

    def load_cell(self, name: str) -> Cell | None:
        record = _read_record(self.directory / "cells" / f"{name}.json", CELL_SCHEMA)
        return Cell(**record) if record else None

    def load_finished(self, planned: Cell) -> Cell | None:
        """Return the stored result of `planned` if it succeeded with the same code versions."""
        cell = self.load_cell(planned.id)
        return cell if cell and cell.status == "done" and cell.code == planned.code else None

    def load_cells(self) -> list[Cell]:
        names = sorted(path.stem for path in self.directory.glob("cells/*.json"))
        with disable_garbage_collector():
            return [cell for name in names if re.fullmatch(DIGEST_PATTERN, name) and (cell := self.load_cell(name))]

    def require_cells(self) -> list[Cell]:
        """Return all cells, or raise InputError if there are none."""
        if not (cells := self.load_cells()):
            raise InputError(f"{self.directory} holds no results; run a sweep with this results_dir first")
        return cells

    def save_fit(self, name: str, record: dict[str, Any]) -> None:
        """Save `record` unless the fit has one, which names the cell whose MLflow run holds the loss curves."""
        if not self.load_fit(name):
            write_json(self.get_fit_path(name), {"format": FORMAT, **record})

    def get_fit_path(self, name: str) -> Path:
        return self.directory / "fits" / f"{name}.json"

    def load_fit(self, name: str) -> dict[str, Any] | None:
        return _read_record(self.get_fit_path(name), FIT_SCHEMA)


def merge_cells(cells: Iterable[Cell]) -> list[Cell]:
    """Return one result per cell ID: the latest that succeeded, or else the latest."""
    ordered = sorted(cells, key=lambda cell: (cell.status == "done", cell.finished))
    return sorted({cell.id: cell for cell in ordered}.values(), key=lambda cell: cell.id)


@contextmanager
def disable_garbage_collector() -> Iterator[None]:
    """Suspend cycle collection, which would repeatedly scan the many containers of the loaded cells."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _read_record(path: Path, schema: TypeAdapter[Any]) -> dict[str, Any] | None:
    """Return the record in `path`, or None if it is absent or does not match `schema`."""
    try:
        record = from_json(path.read_bytes())
        version = record.pop("format")
        if version in range(1, FORMAT + 1):
            record = migrate_record(record)
            schema.validate_python(record)
            return record
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        log.warning("%s is damaged (%s), and counts as not yet run", path, _describe_damage(error))
        return None
    raise InputError(f"{path} has format {version}, and this version reads formats 1 to {FORMAT}; upgrade the package")


def migrate_record(record: dict[str, Any]) -> dict[str, Any]:
    """Upgrade a record in place. Fields that an older format lacks have defaults in `Cell`."""
    if "prints" in record.get("data", ()):  # formats 1 and 2
        record["data"]["entity_fingerprints"] = record["data"].pop("prints")
    return record


def _describe_damage(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return describe_validation_error(error)
    return f"invalid JSON: {error}" if isinstance(error, ValueError) else "it has no key `format`"
