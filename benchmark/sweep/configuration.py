"""Compose configs with Hydra, and report errors on the command line."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra import initialize_config_dir
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from benchmark.core.exceptions import DivergedError, InputError, describe_memory_error
from benchmark.storage.catalog import CONFIG_DIRECTORY, drop_metadata, get_default_data_dir
from benchmark.sweep.processes import enable_progress_logging, handle_interrupts

GROUP_KEYS = ("dataset", "model", "scoring", "threshold", "protocol", "experiment")


OmegaConf.register_resolver("default_data_dir", get_default_data_dir, replace=True)
OmegaConf.register_resolver("if", lambda condition, yes, no: yes if condition else no, replace=True)


def as_hydra_argument(argument: str) -> str:
    """Prefix a setting with `++`. `Grid` checks the key; Hydra would compare it with the default option alone."""
    match = re.fullmatch(r"(\w[\w.]*)=(.*)", argument, re.DOTALL)
    if not match or match[1] in GROUP_KEYS or match[1].startswith("hydra"):
        return argument
    return f"++{quote_override(argument)}"


def quote_text(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def quote_override(override: str) -> str:
    """Quote a value that Hydra's grammar refuses, such as `export (1).csv`."""
    try:
        OverridesParser.create().parse_override(override)
    except HydraException:
        key, _, value = override.partition("=")
        return f"{key}={quote_text(value)}"
    return override


@contextmanager
def convert_hydra_errors() -> Iterator[None]:
    """Raise InputError in place of the errors of Hydra and OmegaConf."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(str(error)) from error


class UserGroupSource(FileConfigSource):
    """The config groups of a user's directory. A top-level file, such as another program's config.yaml, is hidden."""

    @staticmethod
    def scheme() -> str:
        return "groups"

    def is_config(self, config_path: str) -> bool:
        return "/" in config_path and super().is_config(config_path)


def add_user_config_source(loader: ConfigLoader, config_dir: str) -> None:
    """Make the options in `config_dir` take precedence over shipped options of the same name."""
    Plugins.instance().register(UserGroupSource)
    loader.get_search_path().prepend("user", f"groups://{config_dir}", SearchPathQuery(provider="main"))
    loader.repository.initialize_sources(loader.get_search_path())  # type: ignore[attr-defined]


def apply_user_configs(loader: ConfigLoader, config: DictConfig, arguments: Sequence[str]) -> DictConfig:
    """Return a sweep's config with precedence for `--config-dir`, which Hydra itself searches last."""
    user_source = next((source for source in loader.get_sources() if source.provider == "command-line"), None)
    if not user_source:
        return config
    add_user_config_source(loader, user_source.path)
    with convert_hydra_errors():
        return loader.load_configuration("config", [*config.hydra.overrides.hydra, *arguments], RunMode.MULTIRUN)


@contextmanager
def open_config_loader(config_dir: str | Path | None = None) -> Iterator[ConfigLoader]:
    """Yield a loader of the shipped configs and, with precedence, of those in `config_dir`."""
    with convert_hydra_errors(), initialize_config_dir(str(CONFIG_DIRECTORY)):
        loader = GlobalHydra.instance().config_loader()
        if config_dir:
            if not Path(config_dir).is_dir():
                raise InputError(f"the config directory {config_dir} does not exist")
            add_user_config_source(loader, str(Path(config_dir).resolve()))
        yield loader


def compose_config(overrides: Sequence[str], config_dir: str | None = None) -> Any:
    """Return one config, for the commands that do not sweep."""
    with open_config_loader(config_dir) as loader:
        return loader.load_configuration("config", list(map(quote_override, overrides)), RunMode.RUN, from_shell=False)


def resolve_group(config: Any, group: str) -> dict[str, Any]:
    """Return the settings of one config group as a plain dictionary, with references resolved."""
    with convert_hydra_errors():
        return drop_metadata(OmegaConf.to_container(config[group], resolve=True, throw_on_missing=True))  # type: ignore[arg-type]


@contextmanager
def handle_cli_errors() -> Iterator[None]:
    """Log progress, and turn invalid input and interrupts into a one-line message and an exit code."""
    enable_progress_logging()
    try:
        with handle_interrupts():
            yield
    except Exception as error:
        is_expected = isinstance(error, InputError | DivergedError | OSError | UnicodeError)
        if (message := str(error) if is_expected else describe_memory_error(error)) is None:
            raise
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(2)
