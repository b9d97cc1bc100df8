"""Search spaces: the `_search_space_` key of a model's config, in Hydra's sweep grammar."""

from collections.abc import Collection
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, IntervalSweep, Transformer
from hydra.errors import HydraException
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from benchmark.core.exceptions import InputError
from benchmark.core.settings import validate_value
from benchmark.results.cells import Settings
from benchmark.storage.catalog import SEARCH_SPACE_KEY
from benchmark.sweep.grid import Variant
from benchmark.tracking.cell_runs import flatten_settings

type SearchSpace = dict[str, BaseDistribution]

LOG_TAG, CHANGES_LOSS_TAG = "log", "changes_loss"


def read_search_space(model: Variant, fixed_keys: Collection[str], compares_losses: bool) -> SearchSpace:
    """Return the distribution of each setting to search, by dotted key.

    Args:
        model: The model and its metadata. An entry that is null is left out.
        fixed_keys: Settings to leave out, because the command line gives their value.
        compares_losses: Whether to leave out the settings tagged `changes_loss`, whose losses are not comparable.
    """
    label = f"{SEARCH_SPACE_KEY} of model {model.name}"
    texts = validate_value(label, model.metadata.get(SEARCH_SPACE_KEY) or {}, dict[str, str | None])
    space = {}
    for key, text in texts.items():
        if text is None or key in fixed_keys:
            continue
        if key not in flatten_settings(model.settings) or key.endswith("_target_"):
            raise InputError(f"{label}: {key} is not a setting in the model's config; add it with a default value")
        try:
            distribution, tags = _parse_distribution(text)
        except (HydraException, ValueError) as error:
            raise InputError(f"{label}: {key}: {text} is invalid: {str(error).splitlines()[0]}") from error
        if not (compares_losses and CHANGES_LOSS_TAG in tags):
            space[key] = distribution
    return space


def select_defaults(space: SearchSpace, settings: Settings) -> dict[str, Any]:
    """Return those of the model's settings that lie inside their distribution."""
    defaults = flatten_settings(settings)
    return {key: defaults[key] for key, distribution in space.items() if _contains_value(distribution, defaults[key])}


def _parse_distribution(text: str) -> tuple[BaseDistribution, set[str]]:
    override = OverridesParser.create().parse_override(f"value={text}")
    sweep = override.value() if override.is_interval_sweep() or override.is_choice_sweep() else None
    if not isinstance(sweep, ChoiceSweep | IntervalSweep):
        raise ValueError("expected choice(a, b, ...), interval(low, high) or int(interval(low, high))")
    if unknown_tags := sweep.tags - {LOG_TAG, CHANGES_LOSS_TAG}:
        raise ValueError(f"the tag {min(unknown_tags)} is neither {LOG_TAG} nor {CHANGES_LOSS_TAG}")
    if isinstance(sweep, ChoiceSweep):
        choices: list[Any] = list(override.sweep_iterator(Transformer.encode))
        if any(isinstance(item, list | dict) for item in sweep.list):
            raise ValueError("a choice must be a number, a boolean or a text")
        return CategoricalDistribution(choices), sweep.tags
    distribution_type: Any = IntDistribution if isinstance(sweep.start, int) else FloatDistribution
    return distribution_type(sweep.start, sweep.end, log=LOG_TAG in sweep.tags), sweep.tags


def _contains_value(distribution: Any, value: Any) -> bool:
    if isinstance(distribution, CategoricalDistribution):
        return value in distribution.choices
    number_type = int if isinstance(distribution, IntDistribution) else int | float
    return isinstance(value, number_type) and distribution.low <= value <= distribution.high
