"""Fit a model on entities and seeds, as many at a time as is fastest, and cache each fit's errors."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from benchmark.core.entity import Entity
from benchmark.core.exceptions import InputError
from benchmark.core.sequences import Sequences
from benchmark.models.base import Model
from benchmark.pipeline.context import fill_warmup_errors
from benchmark.storage.arrays import MIN_MAPPED_BYTES, Arrays, add_prefix, select_prefix
from benchmark.storage.cache import Cache
from benchmark.storage.fingerprint import compute_digest
from benchmark.storage.versions import get_versions


@dataclass(frozen=True)
class Fit:
    """One model's errors [row, column] on one entity. The field names are the cache's format."""

    train: Sequences
    test: Sequences
    output: str
    warmup: int
    lookahead: float
    per_channel: bool
    fit_s: float  # for fits that train together, their time divided in proportion to their rows
    device: str
    losses: list[list[tuple[float, float | None]]]  # [network][epoch]: training and validation loss
    cache_key: str = ""

    @property
    def validation_loss(self) -> float | None:
        """The lowest validation loss of each of the model's networks, averaged."""
        curves = ([loss for _, loss in epochs if loss is not None] for epochs in self.losses)
        minima = [min(curve) for curve in curves if curve]
        return sum(minima) / len(minima) if minima else None

    def save(self, cache: Cache) -> None:
        metadata = dict(vars(self))
        arrays = add_prefix("train", vars(metadata.pop("train"))) | add_prefix("test", vars(metadata.pop("test")))
        cache.put(metadata.pop("cache_key"), arrays, metadata)

    @classmethod
    def load(cls, cache: Cache, key: str) -> "Fit | None":
        if not (entry := cache.get(key)):
            return None
        train, test = (Sequences(**select_prefix(side, entry[0])) for side in ("train", "test"))
        return cls(train, test, cache_key=key, **entry[1])


@dataclass(frozen=True, eq=False)
class FitTask:
    entity: Entity
    seed: int
    key: str


@dataclass(frozen=True)
class Fitter:
    """Fits models on preprocessed entities. In a `cache`, `identity` stands for the settings of `create_model`."""

    create_model: Callable[[], Model]
    identity: Any = None
    cache: Cache | None = None
    fill_warmup: bool = True  # False keeps the placeholder errors of the warm-up rows, as in Garg et al.

    def list_tasks(self, entities: Sequence[Entity], seeds: Sequence[int]) -> dict[int, list[FitTask]]:
        """Return each seed's tasks. Their keys depend on the preprocessed values, and not on the labels."""
        model = self.create_model()
        data_digests = [
            compute_digest(
                vars(entity.train),
                vars(entity.test),
                entity.scored,
                entity.validation_start_index,
                entity.continues_training,
            )
            for entity in entities
        ]
        recipe = self.identity, self.fill_warmup, get_versions(type(model), Fit)
        if (outside_inputs := model.outside_inputs()) is not None:
            data_digests = [
                compute_digest(digest, outside_inputs, entity.name) for digest, entity in zip(data_digests, entities)
            ]
        return {
            seed: [
                FitTask(entity, seed, compute_digest(digest, recipe, None if model.deterministic else seed))
                for entity, digest in zip(entities, data_digests)
            ]
            for seed in seeds
        }

    def __call__(self, entities: Sequence[Entity], seeds: Sequence[int]) -> dict[int, list[Fit] | Exception]:
        """Return, for each seed, its entities' fits or the exception that one of them raised."""
        tasks = self.list_tasks(entities, seeds)
        distinct = {task.key: task for seed_tasks in tasks.values() for task in seed_tasks}
        fits = {key: fit for key in distinct if self.cache and (fit := Fit.load(self.cache, key))}
        pending = [task for key, task in distinct.items() if key not in fits]
        pending.sort(key=lambda task: -task.entity.train.rows)
        errors: dict[int, Exception] = {}
        while pending:
            batch_size = self.create_model().capacity(pending[0].entity.training)
            for task, outcome in self._fit_or_bisect(pending[:batch_size]):
                if isinstance(outcome, Exception):
                    outcome.add_note(f"on {task.entity.name}")
                    errors |= {seed: outcome for seed in seeds if any(other.key == task.key for other in tasks[seed])}
                else:
                    fits[task.key] = outcome
            pending = [task for task in pending[batch_size:] if task.seed not in errors]
        return {seed: errors.get(seed) or [fits[task.key] for task in tasks[seed]] for seed in seeds}

    def fit_seed(self, entities: Sequence[Entity], seed: int) -> list[Fit]:
        """Return the fits for one seed, or raise the exception that one of them raised."""
        fits = self(entities, [seed])[seed]
        if isinstance(fits, Exception):
            raise fits
        return fits

    def fit_entity(self, entity: Entity, seed: int) -> tuple[Model, Fit]:
        """Return the fitted model itself with its errors. The cache is not used."""
        return replace(self, cache=None)._fit_batch([FitTask(entity, seed, "")])[0]

    def _fit_or_bisect(self, tasks: list[FitTask]) -> Iterator[tuple[FitTask, Fit | Exception]]:
        """Bisecting a batch that fails isolates a model that diverges, and shrinks a batch that exceeds the memory."""
        try:
            fits = [fit for _, fit in self._fit_batch(tasks)]
        except Exception as error:
            if len(tasks) == 1:
                yield tasks[0], error
                return
        else:
            yield from zip(tasks, fits)
            return
        yield from self._fit_or_bisect(tasks[: len(tasks) // 2])
        yield from self._fit_or_bisect(tasks[len(tasks) // 2 :])

    def _fit_batch(self, tasks: list[FitTask]) -> list[tuple[Model, Fit]]:
        models = [self.create_model() for _ in tasks]
        for model, task in zip(models, tasks):
            model.scratch = (self.cache, f"progress-{task.key}") if self.cache else None
        start_time = time.perf_counter()
        models[0].fit_together([(model, task.entity.training, task.seed) for model, task in zip(models, tasks)])
        row_s = (time.perf_counter() - start_time) / sum(task.entity.train.rows for task in tasks)
        fits = [self._finish_fit(model, task, row_s * task.entity.train.rows) for model, task in zip(models, tasks)]
        if self.cache:
            self.cache.delete_checkpoints({task.key for task in tasks})
        return list(zip(models, fits))

    def _finish_fit(self, model: Model, task: FitTask, fit_s: float) -> Fit:
        """Compute the errors, and cache them. Large ones are returned memory-mapped, while the other fits run."""
        fit = self._compute_errors(model, task, fit_s)
        if not self.cache:
            return fit
        weights: Arrays = {}
        with suppress(InputError):  # a model that cannot be saved still has errors to cache
            weights = model.state()
        if weights:
            self.cache.put(f"{task.key}-weights", weights, {})
        fit.save(self.cache)
        byte_count = sum(array.nbytes for array in (fit.train.values, fit.test.values, *weights.values()))
        if byte_count < MIN_MAPPED_BYTES or not self.cache.get_path(task.key).exists():
            return fit
        del fit
        mapped = Fit.load(self.cache, task.key)
        self.cache.prune()
        return mapped or self._compute_errors(model, task, fit_s)

    def _compute_errors(self, model: Model, task: FitTask, fit_s: float) -> Fit:
        entity = task.entity
        train, test = model.entity_errors(entity.name, entity.training, entity.test)
        if train.values.shape != (entity.train.rows, test.values.shape[1]):
            shapes = f"training errors of shape {train.values.shape} and test errors of shape {test.values.shape}"
            raise InputError(f"{type(model).__name__} gave {shapes}, for {entity.train.rows} training rows")
        if self.fill_warmup:
            fill_warmup_errors(model, entity, train, test)
        per_channel = model.per_channel and test.values.shape[1] == len(entity.scored) * model.errors_per_channel
        traits = model.output, model.warmup, model.lookahead, per_channel
        return Fit(train, test, *traits, fit_s, model.device_name, model.losses, task.key)
