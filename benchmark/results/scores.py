"""A stored cell's scores and alarms, which its pipeline recomputes from the cached errors."""

# A report whose timelines are all stored needs none of these.
__lazy_modules__ = [
    "benchmark.datasets.loading",
    "benchmark.pipeline.components",
    "benchmark.pipeline.context",
    "benchmark.pipeline.fitting",
    "benchmark.pipeline.pipeline",
    "benchmark.pipeline.spec",
    "benchmark.results.inputs",
    "pandas",
]

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmark.core.entity import Entity
from benchmark.core.exceptions import InputError, require_one_of
from benchmark.datasets.loading import list_missing_files
from benchmark.pipeline.components import build_component, require_trusted
from benchmark.pipeline.context import list_evaluated_rows
from benchmark.pipeline.fitting import Fit
from benchmark.pipeline.pipeline import PipelineBuilder, ScoredEntity
from benchmark.pipeline.spec import RunSpec
from benchmark.results.cells import GROUPS, Cell, ResultStore
from benchmark.results.identity import complete_protocol, drop_superseded
from benchmark.results.inputs import load_cell_entities, require_current_code
from benchmark.storage.cache import ENTRY_NAME, Cache
from benchmark.storage.catalog import get_default_data_dir


@dataclass(frozen=True)
class EntityScores:
    """One entry for each test row of `entity`, whose values are scaled. A row that is not evaluated scores -inf."""

    entity: Entity
    scores: np.ndarray
    alarms: np.ndarray
    threshold: float | None  # None if the rule is no single value
    scored: "ScoredEntity"

    def compute_channel_scores(self) -> np.ndarray | None:
        """Return each channel's part of the score [test row, scored channel], or None if the model has none."""
        if not self.scored.fit.per_channel:
            return None
        channel_scores, rows = np.zeros((len(self.scores), len(self.entity.scored))), list_evaluated_rows(self.entity)
        channel_scores[rows] = (
            self.scored.scores.compute_column_scores().reshape(len(rows), len(self.entity.scored), -1).sum(2)
        )
        return channel_scores

    def to_frame(self) -> pd.DataFrame:
        columns = {"score": self.scores, "alarm": self.alarms}
        if self.entity.labels is not None:
            columns["label"] = self.entity.labels
        if (channel_scores := self.compute_channel_scores()) is not None:
            names = (f"score.{self.entity.channels[channel]}" for channel in self.entity.scored)
            columns |= dict(zip(names, channel_scores.T))
        return pd.DataFrame(columns)


@dataclass(frozen=True)
class ScoreLoader:
    results: ResultStore
    cache: Cache
    data_dir: Path
    trusted_targets: frozenset[str] = field(default_factory=frozenset)  # classes of the user's that may be imported
    device: str = "auto"

    def load_entities(self, cell: Cell, names: Sequence[str], may_fit: bool) -> list[EntityScores]:
        """Return the scores of the entities `names`. Errors that are not cached raise InputError unless `may_fit`."""
        for name in names:
            require_one_of("entity", name, *cell.data["entities"])
        protocol = complete_protocol(cell.names["protocol"], cell.settings["protocol"])
        cell = replace(cell, settings=cell.settings | {"protocol": protocol})
        groups = "dataset", "scoring", "threshold"  # the model's class is imported only to fit it
        require_trusted({group: cell.settings[group] for group in groups}, self.trusted_targets)
        require_current_code(cell, groups[1:])
        dataset, scoring, threshold = (build_component(cell.settings[group]) for group in groups)
        if not may_fit and list_missing_files(dataset, self.data_dir):
            raise InputError(f"its data is not in {self.data_dir}")
        entities = load_cell_entities(cell, self.data_dir, names)
        builder = PipelineBuilder(entities, self._load_fits(cell, entities, may_fit), protocol["score_warmup"])
        results = []
        for entity, scored, stage in zip(entities, builder.score(scoring), builder.build_stages(scoring, threshold)):
            # A threshold can depend on entities that are not loaded, so the stored value holds.
            value = cell.per_entity["threshold"][cell.data["entities"].index(entity.name)]
            stage = replace(stage, calibration=replace(stage.calibration, value=value))  # type: ignore[arg-type]
            scores, alarms = np.full(entity.test.rows, -np.inf), np.zeros(entity.test.rows, bool)
            rows = list_evaluated_rows(entity)
            scores[rows], alarms[rows] = (
                scored.inputs.scores,
                stage.flag_sequences(scored.inputs.scores, scored.entity.test),
            )
            is_constant = stage.calibration.alarms is None and not stage.calibration.state
            results.append(EntityScores(entity, scores, alarms, value if is_constant else None, scored))
        return results

    def _load_fits(self, cell: Cell, entities: list[Entity], may_fit: bool) -> list[Fit]:
        records = (self.results.load_fit(cell.fit) or {}).get("entities", {})
        keys = [records.get(entity.name, {}).get("cache_key", "") for entity in entities]
        fits = [
            fit for key in keys if ENTRY_NAME.fullmatch(f"{key}.safetensors") and (fit := Fit.load(self.cache, key))
        ]
        if len(fits) == len(entities):
            return fits
        require_trusted(cell.settings, self.trusted_targets)
        require_current_code(cell)
        fitter = RunSpec.from_settings(cell.settings, device=self.device).create_fitter(self.cache)
        tasks = fitter.list_tasks(entities, [cell.seed])[cell.seed]
        if not may_fit and not all(self.cache.get_path(task.key).exists() for task in tasks):
            raise InputError("its errors are no longer cached")
        return fitter.fit_seed(entities, cell.seed)


def load_scores(
    results_dir: str | Path,
    cell: str | None = None,
    entity: str | None = None,
    *,
    data_dir: str | Path | None = None,
    cache_dir: str | Path | None = None,
    trust: Sequence[str] = (),
    **filters: str | int,
) -> pd.DataFrame:
    """Return one cell's output on every test row, indexed by `entity` and `row`.

    The columns are `score` (-inf on rows that are not evaluated), `alarm`, `label`, and `score.<channel>` for each
    channel's part of the score. The model is fitted again if its errors are no longer cached.

    Args:
        results_dir: The sweep's results directory.
        cell: The cell's id. It can be omitted if `filters` select one cell.
        entity: One entity's name. By default all.
        data_dir: The directory that holds the datasets.
        cache_dir: The sweep's cache. By default `cache` in `results_dir`.
        trust: The `_target_` of each class from outside the package that may be imported.
        **filters: Values of `dataset`, `model`, `scoring`, `threshold`, `protocol` and `seed`.
    """
    store = ResultStore(Path(results_dir).expanduser())
    cells = [stored for stored in drop_superseded(store.load_cells()) if stored.status == "done"]
    for key, value in filters.items():
        require_one_of("a filter", key, *GROUPS, "seed")
        cells = [stored for stored in cells if (stored.names | {"seed": stored.seed})[key] == value]
    cells = [stored for stored in cells if cell in (None, stored.id)]
    if len(cells) != 1:
        examples = "".join(f"\n  cell={stored.id!r}  {stored.title}" for stored in cells[:20])
        raise InputError(f"expected one finished cell in {store.directory}, and {len(cells)} match{examples}")
    cache = Cache(Path(cache_dir or store.directory / "cache").expanduser())
    loader = ScoreLoader(store, cache, Path(data_dir or get_default_data_dir()).expanduser(), frozenset(trust))
    loaded = loader.load_entities(cells[0], [entity] if entity else cells[0].data["entities"], may_fit=True)
    return pd.concat({scores.entity.name: scores.to_frame() for scores in loaded}, names=["entity", "row"])
