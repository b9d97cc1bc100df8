"""Locations of the configs and datasets, and what the shipped configs declare."""

import os
import re
from functools import cache
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
CONFIG_DIRECTORY = (
    PACKAGE_DIRECTORY / "conf" if (PACKAGE_DIRECTORY / "conf").is_dir() else PACKAGE_DIRECTORY.parent / "conf"
)
# Keys of a model's config that `benchmark tune` reads or writes. They are not settings of the model.
SEARCH_SPACE_KEY, TUNED_ON_KEY = "_search_space_", "_tuned_on_"


def drop_metadata(settings: dict[str, Any]) -> dict[str, Any]:
    """Return `settings` without the keys that must reach neither a constructor nor a cell's identity."""
    return {key: value for key, value in settings.items() if key not in (SEARCH_SPACE_KEY, TUNED_ON_KEY)}


def get_default_data_dir() -> str:
    """Return $BENCHMARK_DATA, or else a directory in the user's cache."""
    return os.environ.get("BENCHMARK_DATA") or str(user_cache_path("benchmark") / "data")


@cache
def list_shipped_targets() -> frozenset[str]:
    """Return every `_target_` of the shipped configs: the classes that a stored file can name without `trust`."""
    texts = [path.read_text(encoding="utf-8") for path in CONFIG_DIRECTORY.glob("*/*.yaml")]
    return frozenset(name for text in texts for name in re.findall(r"_target_: (\S+)", text))
