"""Expand a sweep's overrides into the variants of each config group."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import Annotated, Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, OverrideType, ValueType
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from pydantic import NonNegativeInt, Strict

from benchmark.core.exceptions import InputError, require_one_of
from benchmark.core.settings import validate_value
from benchmark.results.cells import GROUPS, Settings
from benchmark.storage.catalog import drop_metadata
from benchmark.sweep.configuration import convert_hydra_errors
from benchmark.sweep.settings import SweepSettings

SWEEPABLE_KEYS = "seed", "train.max_epochs"
SECTIONS = "train", "tune"  # top-level keys that hold further keys


@dataclass(frozen=True)
class Variant:
    """One option of a config group with one choice of its settings. Interpolations are unresolved."""

    name: str
    settings: Settings
    changed: Settings = field(default_factory=dict)  # the settings that differ from the option's YAML file
    metadata: Settings = field(default_factory=dict)  # the keys of that file that are not settings


class Grid:
    """The axes of a sweep. Each option is composed once, where Hydra's own sweeper composes every cell twice.

    Attributes:
        axes: The values of each overridden key.
        settings: The top-level keys.
        seeds: The values of `seed`.
        variants: The variants of each config group.
    """

    def __init__(self, loader: ConfigLoader, config: DictConfig, arguments: Sequence[str]) -> None:
        """`arguments` are the command line's overrides. They take precedence over `hydra.sweeper.params`."""
        self.loader, self.config = loader, config
        self.load_option = cache(self._compose_option)
        self.parser = OverridesParser.create(loader)
        presets = [f"{key}={value}" for key, value in (config.hydra.sweeper.get("params") or {}).items()]
        self.overrides = {item.key_or_group: item for item in self.parser.parse_overrides([*presets, *arguments])}
        self.command_line_keys = {item.key_or_group for item in self.parser.parse_overrides(list(arguments))}
        self.axes = {key: self._list_values(override) for key, override in self.overrides.items()}
        self._check_top_level_keys()
        with convert_hydra_errors():
            self.settings = SweepSettings.from_config(config, self.axes)
        seeds = self.axes.get("seed", [config.seed])
        self.seeds = [validate_value("seed", seed, Annotated[NonNegativeInt, Strict()]) for seed in seeds]
        self.variants = {group: self._build_group_variants(group) for group in GROUPS}

    def is_glob(self, group: str) -> bool:
        return group in self.overrides and self.overrides[group].value_type == ValueType.GLOB_CHOICE_SWEEP

    def build_variants(self, group: str, names: Sequence[str]) -> list[Variant]:
        """Return each option in `names` with each combination of the overrides whose key it has."""
        axes = self._get_setting_axes(group)
        epoch_counts = self.axes.get("train.max_epochs", [self.config.train.max_epochs])
        if group == "model" and epoch_counts != [None]:
            axes["max_epochs"] = epoch_counts
        variants = []
        for name in names:
            option, defaults = self.load_option(group, name), self.load_option(group, name, False)
            base_settings = drop_metadata(option)
            metadata = {key: value for key, value in option.items() if key not in base_settings}
            keys = [key for key in axes if self._is_added(group, key) or key.partition(".")[0] in base_settings]
            for values in product(*(axes[key] for key in keys)):
                settings = deepcopy(base_settings)
                for key, value in zip(keys, values):
                    if value is not None or key != "max_epochs":
                        assign_setting(settings, key, value, group)
                changed = {key: value for key, value in settings.items() if defaults.get(key, ...) != value}
                variants.append(Variant(name, settings, changed, metadata))
        return variants

    def _compose_option(self, group: str, name: str, with_experiment: bool = True) -> Settings:
        require_one_of(group, name, *self.loader.get_group_options(group))
        experiment = self.axes.get("experiment", [None])[0]
        if with_experiment and not (experiment and group in self._list_experiment_groups(experiment)):
            return self.load_option(group, name, False)
        file = self.loader.repository.load_config(f"{group}/{name}")  # type: ignore[attr-defined]
        # Composing is slow, and changes nothing in a plain file.
        if not (with_experiment or file.defaults_list or file.header["package"]):
            return dict(OmegaConf.to_container(file.config))  # type: ignore[arg-type]
        overrides = [f"{group}={name}", *([f"experiment={experiment}"] if with_experiment else [])]
        config = self.loader.load_configuration(self.config.hydra.job.config_name, overrides, RunMode.RUN)
        return dict(OmegaConf.to_container(config[group]))  # type: ignore[arg-type]

    def _list_experiment_groups(self, name: str) -> set[str]:
        """Return the config groups whose settings an experiment's file can change."""
        experiment = self.loader.repository.load_config(f"experiment/{name}")  # type: ignore[attr-defined]
        has_includes = any(not entry.is_override() and not entry.is_self() for entry in experiment.defaults_list or [])
        return set(GROUPS if has_includes else experiment.config)

    def _list_values(self, override: Override) -> list[Any]:
        key = override.key_or_group
        if override.is_delete() or override.is_interval_sweep():
            raise InputError(f"{override.input_line}: give {key} a value, a list a,b,c, a range() or a glob()")
        if not override.is_sweep_override():
            return [override.value()]
        texts = dict.fromkeys(override.sweep_string_iterator())
        if not texts:
            options = ", ".join(self.loader.get_group_options(key))
            raise InputError(f"{override.input_line} matches nothing" + (f"; choose from {options}" if options else ""))
        return [self.parser.parse_override(f"value={text}").value() for text in texts]

    def _check_top_level_keys(self) -> None:
        files = (self.loader.repository.load_config(name) for name in ("config", self.config.hydra.job.config_name))  # type: ignore[attr-defined]
        defaults = {key: value for file in files for key, value in file.config.items_ex(resolve=False)}
        valid_keys = [str(key) for key in defaults if key not in ("hydra", *SECTIONS)]
        valid_keys += ["experiment", *(f"{section}.{key}" for section in SECTIONS for key in defaults.get(section, ()))]
        for key, values in self.axes.items():
            if key.partition(".")[0] not in GROUPS:
                require_one_of("a key", key, *valid_keys)
                if len(values) > 1 and key not in SWEEPABLE_KEYS:
                    hint = f", such as the list {key}=[a,b]" if key.endswith("entities") else ""
                    raise InputError(f"{key} cannot be swept; give it one value{hint}")

    def _get_setting_axes(self, group: str) -> dict[str, list[Any]]:
        prefix = f"{group}."
        return {key.removeprefix(prefix): values for key, values in self.axes.items() if key.startswith(prefix)}

    def _is_added(self, group: str, key: str) -> bool:
        return f"{group}.{key}" in self.overrides and self.overrides[f"{group}.{key}"].type == OverrideType.ADD

    def _build_group_variants(self, group: str) -> list[Variant]:
        names = self.axes.get(group, [self.config.hydra.runtime.choices[group]])
        keys = dict.fromkeys(
            key for name in names for key in drop_metadata(self.load_option(group, name)) if key != "_target_"
        )
        for key in self._get_setting_axes(group):
            # An experiment's override can be meant for options that the command line has replaced.
            is_stale_preset = group in self.command_line_keys and f"{group}.{key}" not in self.command_line_keys
            if key.partition(".")[0] not in keys and not self._is_added(group, key) and not is_stale_preset:
                valid_keys = ", ".join(keys) or "none"
                raise InputError(
                    f"{group}.{key} is not a setting of {', '.join(names)}; the settings are: {valid_keys}"
                )
        return self.build_variants(group, names)


def assign_setting(settings: Settings, key: str, value: Any, group: str) -> None:
    """Set the dotted `key` in place. A number must replace a number, and takes its type so that 1 and 1.0 are equal."""
    *parent_keys, last_key = key.split(".")
    for parent_key in parent_keys:
        settings = settings.get(parent_key)  # type: ignore[assignment]
        if not isinstance(settings, dict):
            raise InputError(f"{group}.{key}: {parent_key} has no nested settings")
    old_value = settings.get(last_key)
    is_interpolation = isinstance(value, str) and value.startswith("${")
    if isinstance(old_value, int | float) and value is not None and not is_interpolation:
        if not isinstance(value, int | float) or isinstance(old_value, bool) != isinstance(value, bool):
            expected = "true or false" if isinstance(old_value, bool) else "a number"
            raise InputError(f"{group}.{key} must be {expected}, not {value!r}")
        if isinstance(old_value, float) or value == old_value:
            value = type(old_value)(value)
    settings[last_key] = value
