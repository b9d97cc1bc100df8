"""Versions of components and their canonical settings, which decide whether a stored result is still valid.

A component is a model, scoring function, threshold or dataset class, or a shared stage. `versions.json` declares each
shipped component's version and first defaults, and lists the hash of each shipped module for which these hold. Source
with any other hash, the user's included, is identified by that hash. `scripts/versions.py` updates the manifest.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any, TypedDict

from benchmark.storage.catalog import drop_metadata
from benchmark.storage.fingerprint import compute_digest
from benchmark.storage.sources import hash_sources

MANIFEST_PATH = Path(__file__).parents[1] / "versions.json"


class Component(TypedDict):
    version: int
    targets: list[str]  # current and former import paths
    defaults: dict[str, Any]  # each setting's default when it was introduced


class Manifest(TypedDict):
    components: dict[str, Component]
    sources: dict[str, str]  # hash by module name


@cache
def load_manifest() -> Manifest:
    """Read the package's `versions.json`."""
    return json.loads(MANIFEST_PATH.read_bytes())


@cache
def get_component_name(target: str) -> str:
    """Return the manifest's name for an import path, or the path itself if it is not shipped."""
    return next((name for name, entry in load_manifest()["components"].items() if target in entry["targets"]), target)


def get_versions(*definitions: Any) -> dict[str, str]:
    """Return the version of each class or function, by component name."""
    return dict(map(_get_version, definitions))


@cache
def _get_version(definition: Any) -> tuple[str, str]:
    manifest, hashes = load_manifest(), hash_sources(definition)
    name = get_component_name(f"{definition.__module__}.{definition.__qualname__}")
    unknown_hashes = {module: digest for module, digest in hashes.items() if manifest["sources"].get(module) != digest}
    if component := manifest["components"].get(name):
        suffix = f"+{compute_digest(unknown_hashes)}" if unknown_hashes else ""
        return name, f"{component['version']}{suffix}"
    imported_versions = {
        imported_name: entry["version"]
        for imported_name, entry in manifest["components"].items()
        if any(target.rpartition(".")[0] in hashes for target in entry["targets"])
    }
    return name, compute_digest(unknown_hashes, imported_versions)


def complete_settings(settings: dict[str, Any], component_name: str = "") -> dict[str, Any]:
    """Return the settings with each absent key at its first default, and `_target_` as the component's name."""
    component_name = component_name or get_component_name(settings.get("_target_", ""))
    return _get_first_defaults(component_name) | drop_metadata(settings) | {"_target_": component_name}


def reduce_settings(settings: dict[str, Any], component_name: str = "") -> dict[str, Any]:
    """Return the settings that differ from their first default, and `_target_` as the component's name."""
    completed = complete_settings(settings, component_name)
    defaults = _get_first_defaults(completed["_target_"])
    return {key: value for key, value in completed.items() if key not in defaults or value != defaults[key]}


def _get_first_defaults(component_name: str) -> dict[str, Any]:
    component = load_manifest()["components"].get(component_name)
    return component["defaults"] if component else {}
