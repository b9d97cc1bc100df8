"""A record of each sweep, from which MLflow gets the runs' `sweeps` tag and a saved view of its run table."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from benchmark.ranking.entries import get_metric_sign
from benchmark.storage.files import write_json
from benchmark.storage.fingerprint import DIGEST_PATTERN

SWEEPS_TAG = "sweeps"  # the IDs of all sweeps that contain a run, separated by spaces
VIEW_TAG_PREFIX = "mlflow.sharedViewState."
MAX_PARAM_COLUMNS = 12
RUN_NAME_COLUMN, RUN_NAME_WIDTH_PX = "attributes.`Run Name`", 440


@dataclass(frozen=True)
class SweepRecord:
    """The runs that one command asked for, and how MLflow's UI shows them.

    Attributes:
        id: A hash of the sweep's cells, so a repeated or resumed command has the same ID.
        name: The command's overrides, shown in the UI's list of saved views.
        metrics: The metric columns. The first one sorts the runs.
        params: The parameter columns.
        tags: The tag columns.
        run_keys: The key of each run's `Record`.
    """

    id: Annotated[str, Field(pattern=f"^{DIGEST_PATTERN}$")]
    name: str
    metrics: Annotated[list[str], Field(min_length=1)]
    params: list[str]
    tags: list[str]
    run_keys: list[str]

    def save(self, results_directory: Path) -> None:
        write_json(results_directory / "sweeps" / f"{self.id}.json", vars(self))

    def to_view_tag(self) -> tuple[str, str]:
        """Return the key and value of the experiment tag in which MLflow's UI stores a saved view."""
        columns = [
            *(f"metrics.`{name}`" for name in dict.fromkeys(self.metrics)),
            *(f"params.`{name}`" for name in self.params[:MAX_PARAM_COLUMNS]),
            *(f"tags.`{name}`" for name in self.tags),
        ]
        state = {
            "searchFilter": f"tags.{SWEEPS_TAG} LIKE '%{self.id}%'",
            "orderByKey": columns[0],
            "orderByAsc": get_metric_sign(self.metrics[0]) < 0,
            "selectedColumns": columns,
            "columnOrder": [RUN_NAME_COLUMN, *columns],  # the UI applies only the widths of these columns
            "columnWidths": {RUN_NAME_COLUMN: RUN_NAME_WIDTH_PX},
        }
        view = {"name": self.name[:200], "createdAt": int(time.time() * 1000), "state": json.dumps(state)}
        return VIEW_TAG_PREFIX + self.id, json.dumps(view)


SWEEP_SCHEMA = TypeAdapter(SweepRecord)


def load_sweeps(results_directory: Path) -> list[SweepRecord]:
    """Return the stored sweep records. Other files in their directory are ignored."""
    sweeps = []
    for path in sorted(results_directory.glob("sweeps/*.json")):
        with suppress(OSError, ValidationError):
            sweeps.append(SWEEP_SCHEMA.validate_json(path.read_bytes()))
    return sweeps


def index_sweep_ids(sweeps: Iterable[SweepRecord]) -> dict[str, list[str]]:
    """Return, by run key, the IDs of the sweeps that contain the run."""
    sweep_ids = defaultdict(list)
    for sweep in sweeps:
        for key in sweep.run_keys:
            sweep_ids[key].append(sweep.id)
    return dict(sweep_ids)
