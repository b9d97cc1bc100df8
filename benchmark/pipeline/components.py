"""Components from their settings: plain dictionaries in which `_target_` is the import path of a class."""

import re
from dataclasses import fields
from pkgutil import resolve_name
from typing import Any

import yaml

from benchmark.core.exceptions import InputError, require_one_of
from benchmark.datasets.base import Dataset
from benchmark.storage.catalog import CONFIG_DIRECTORY, drop_metadata, list_shipped_targets
from benchmark.storage.versions import get_versions

type Settings = dict[str, Any]


def build_component(settings: Settings) -> Any:
    """Call the class `settings["_target_"]` with the other settings, building nested components first."""
    arguments = {
        key: build_component(value) if isinstance(value, dict) and "_target_" in value else value
        for key, value in drop_metadata(settings).items()
        if key != "_target_"
    }
    if "_target_" not in settings:
        raise InputError(f"the settings {settings} have no _target_ that names their class")
    try:
        return import_target(settings["_target_"])(**arguments)
    except (TypeError, ImportError, KeyError) as error:
        raise InputError(f"cannot build {settings['_target_']}: {error}") from error
    except SystemExit as error:
        raise InputError(f"importing or building {settings['_target_']} called sys.exit({error.code!r})") from error


def import_target(target: str) -> Any:
    """Return the object at the import path `target`, such as `benchmark.models.pca.Pca`."""
    module_name, _, name = target.rpartition(".")
    try:
        return resolve_name(f"{module_name}:{name}")
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(f"cannot import {target}: {error}") from error


def list_targets(settings: Any) -> frozenset[str]:
    """Return every `_target_` in `settings`, at any depth."""
    if not isinstance(settings, dict):
        return frozenset()
    top_level = [settings["_target_"]] if "_target_" in settings else []
    return frozenset(top_level).union(*map(list_targets, settings.values()))


def get_code_versions(settings: Settings) -> dict[str, str]:
    """Return the version of each class that `settings` names, by component name."""
    return get_versions(*map(import_target, sorted(list_targets(settings))))


def require_trusted(settings: Settings, trusted_targets: frozenset[str]) -> None:
    """Raise InputError unless each `_target_` is shipped or in `trusted_targets`. Result files can come from anyone."""
    if untrusted := list_targets(settings) - list_shipped_targets() - trusted_targets:
        raise InputError(f"the result has the untrusted _target_={min(untrusted)}; pass trust={min(untrusted)}")


def load_option(group: str, name: str) -> Settings:
    """Return the settings in a shipped config file, with references such as ${dataset.window} unresolved."""
    paths = {path.stem: path for path in sorted((CONFIG_DIRECTORY / group).glob("*.yaml"))}
    require_one_of(group, name, *paths)
    return yaml.safe_load(paths[name].read_bytes())


def build_option(group: str, name: str, dataset: Dataset | None = None) -> Any:
    """Build a shipped option by name, with its references resolved from `dataset` and the default protocol."""
    settings = load_option(group, name)
    sources = {
        "": settings,
        "protocol": load_option("protocol", "default"),
        "dataset": vars(dataset) if dataset else {},
    }

    def resolve_value(value: Any) -> Any:
        if reference := re.fullmatch(r"\$\{(\w*)\.(\w+)\}", str(value)):
            return resolve_value(sources[reference[1]][reference[2]])
        if choice := re.fullmatch(r"\$\{if:([^,]+),([^,]+),([^,]+)\}", str(value)):
            return resolve_value(yaml.safe_load(choice[2] if resolve_value(choice[1]) else choice[3]))
        return value

    return build_component({key: resolve_value(value) for key, value in settings.items()})


def complete_dataset_settings(settings: Settings) -> Settings:
    """Add the fields of `Dataset` that a user's config omits, so that references such as ${dataset.window} resolve."""
    omitted = [field.name for field in fields(Dataset) if field.name not in settings]
    component = import_target(settings["_target_"]) if omitted and "_target_" in settings else None
    return settings | {name: getattr(component, name) for name in omitted if hasattr(component, name)}
