"""An MkDocs hook that generates the reference of the config keys and of the commands.

A key's description is its entry under `Attributes:` in its class's docstring, or else its comment in the YAML file.
A key without one is a warning, which fails the build.
"""

import inspect
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from griffe import Docstring, DocstringSectionAttributes
from mkdocs.structure.files import File, Files

from benchmark.cli.main import COMMANDS
from benchmark.pipeline.components import import_target
from benchmark.storage.catalog import CONFIG_DIRECTORY

log = logging.getLogger("mkdocs.reference_pages")

GROUPS = "dataset", "model", "scoring", "threshold", "protocol"
INTRODUCTION = """# Config keys

Set any key on the command line, as in `model=uae model.lr=1e-4`.
A default such as `${dataset.window}` takes the value of that other key.
"""


def on_files(files: Files, config: Any) -> Files:
    for name, lines in ("config.md", generate_config_page()), ("commands.md", generate_commands_page()):
        files.append(File.generated(config, name, content="\n".join(lines)))
    return files


def generate_config_page() -> Iterator[str]:
    yield INTRODUCTION
    for path in sorted(CONFIG_DIRECTORY.glob("*.yaml")):
        yield f"## {'General' if path.stem == 'config' else path.stem}\n"
        yield from format_keys(path, "", read_comments(path))
    for group in GROUPS:
        yield f"## {group}\n"
        paths = sorted((CONFIG_DIRECTORY / group).glob("*.yaml"))
        comments = {key: comment for path in paths for key, comment in read_comments(path).items()}
        for path in paths:
            target = find_target(path)
            yield f"### {group}={path.stem}\n"
            if target:
                yield f"{(inspect.getdoc(import_target(target)) or '').partition(chr(10) * 2)[0]}\n"
            yield from format_keys(
                path, f"{group}.", read_attributes(import_target(target)) | read_comments(path) if target else comments
            )
    yield "## experiment\n"
    for path in sorted(CONFIG_DIRECTORY.glob("experiment/*.yaml")):
        yield f"### experiment={path.stem}\n\n```yaml\n{path.read_text()}```\n"


def generate_commands_page() -> Iterator[str]:
    yield "# Commands\n\n`benchmark` without a command runs a [sweep](sweeps.md), with the [config keys](config.md).\n"
    for name, module in COMMANDS.items():
        yield f"## benchmark {name}\n\n{module.__doc__}\n\n```text\n{module.EPILOG}\n```\n"


def format_keys(path: Path, prefix: str, descriptions: dict[str, str]) -> Iterator[str]:
    settings = yaml.safe_load(path.read_bytes())
    rows = []
    for key, value in settings.items():
        if key.startswith("_") or key in ("defaults", "hydra"):
            continue
        entries = (
            {f"{key}.{name}": item for name, item in value.items()}
            if value and isinstance(value, dict)
            else {key: value}
        )
        for name, default in entries.items():
            if not (description := descriptions.get(name.rpartition(".")[2], "")):
                log.warning("%s: %s has no description", path.relative_to(CONFIG_DIRECTORY), name)
            text = yaml.safe_dump(default, default_flow_style=True, width=10_000).partition("\n")[0]
            rows.append(f"| `{prefix}{name}` | `{text}` | {' '.join(description.split())} |")
    yield from ["| Key | Default | Meaning |", "|---|---|---|", *rows, ""] if rows else []


def find_target(path: Path) -> str | None:
    """Return the `_target_` of a config file, or of the file that it extends."""
    settings = yaml.safe_load(path.read_bytes())
    return find_target(path.with_stem(settings["defaults"][0])) if "defaults" in settings else settings.get("_target_")


def read_comments(path: Path) -> dict[str, str]:
    return dict(re.findall(r"^ *(\w+):.*?  # (.*)$", path.read_text(), re.MULTILINE))


def read_attributes(component: type) -> dict[str, str]:
    """Return the descriptions under `Attributes:` in the docstrings of `component` and its base classes."""
    return {
        attribute.name: attribute.description
        for base in reversed(component.__mro__)
        for section in Docstring(base.__doc__ or "").parse("google", warnings=False)
        if isinstance(section, DocstringSectionAttributes)
        for attribute in section.value
    }
