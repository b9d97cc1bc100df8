"""Which test rows are evaluated, and how a model gets a real error on each of them whatever its warm-up.

The first rows of a sequence are context: models read them, and no model or chance row is evaluated on them. Their
number depends on the dataset alone. A longer warm-up is fed the training tail, or else copies of the first row.
"""

from dataclasses import replace

import numpy as np

from benchmark.core.entity import Entity
from benchmark.core.sequences import Sequences
from benchmark.models.base import Model


def count_context_rows(entity: Entity) -> np.ndarray:
    """Return, for each test sequence, the number of leading rows that are not evaluated.

    That is `entity.context_rows`, lowered for all sequences alike until no anomalous row, and at most half of the
    longest sequence, is left out. A sequence that continues the training rows has none.
    """
    needs_context = np.arange(len(entity.test)) >= entity.continues_training
    labels = () if entity.labels is None else entity.test.with_values(entity.labels)
    onsets = [int(part.argmax()) for part, is_needed in zip(labels, needs_context) if is_needed and part.any()]
    row_count = min(entity.context_rows, entity.test.lengths.max() // 2, *onsets)
    return np.minimum(row_count * needs_context, entity.test.lengths)


def list_evaluated_rows(entity: Entity) -> np.ndarray:
    return np.flatnonzero(entity.test.mask_after(count_context_rows(entity)))


def drop_context_rows(entity: Entity) -> Entity:
    """Return the entity with only its evaluated test rows, to which its labels and causes then refer."""
    if not (row_counts := count_context_rows(entity)).any():
        return entity
    rows = list_evaluated_rows(entity)
    return replace(
        entity,
        test=entity.test.drop_first_rows(row_counts),
        labels=None if entity.labels is None else entity.labels[rows],
        causes={int(np.searchsorted(rows, row)): channels for row, channels in entity.causes.items()},
    )


def get_training_tail(entity: Entity, row_count: int) -> np.ndarray:
    """Return the last `row_count` rows of the last training sequence, or all of them if there are fewer."""
    return entity.train.values[max(entity.train.bounds[-2], entity.train.rows - row_count) :]


def pad_with_context(history: np.ndarray, values: np.ndarray, row_count: int) -> np.ndarray:
    """Return `values` after `row_count` rows: `history`, preceded by as many copies of the first row as it lacks."""
    return np.pad(np.concatenate([history, values]), ((row_count - len(history), 0), (0, 0)), "edge")


def fill_warmup_errors(model: Model, entity: Entity, train_errors: Sequences, test_errors: Sequences) -> None:
    """Overwrite, in place, the errors of each validation and test sequence's warm-up rows with real ones."""
    if not model.warmup:
        return
    validation_start = entity.training.validation_start
    for values, errors, stop in zip(entity.train, train_errors, entity.train.bounds[1:]):
        if min(stop - len(values) + model.warmup, stop) > validation_start:
            errors[: model.warmup] = _compute_warmup_errors(model, values[:0], values, entity.scored)
    training_tail = get_training_tail(entity, model.warmup)
    for index, (values, errors) in enumerate(zip(entity.test, test_errors)):
        history = training_tail if entity.continues_training and index == 0 else values[:0]
        errors[: model.warmup] = _compute_warmup_errors(model, history, values, entity.scored)


def _compute_warmup_errors(
    model: Model, history: np.ndarray, values: np.ndarray, scored: tuple[int, ...]
) -> np.ndarray:
    head = values[: model.warmup + int(model.lookahead)] if model.streams else values
    padded = pad_with_context(history, head, model.warmup)
    return model.all_errors(Sequences.from_arrays([padded]), scored).values[model.warmup : 2 * model.warmup]
