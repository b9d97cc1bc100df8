"""Find the source files that an object's code depends on, and hash them independently of the Python version."""

import ast
import hashlib
import io
import sys
import sysconfig
import tokenize
from collections.abc import Iterator
from functools import cache
from importlib.machinery import all_suffixes
from importlib.util import decode_source, find_spec
from pathlib import Path
from typing import Any

PACKAGE_NAME = "benchmark"
INSTALL_DIRECTORIES = {"site-packages", "dist-packages"}
IMPORT_FUNCTIONS = "import_module", "__import__"


def hash_sources(definition: Any) -> dict[str, str]:
    """Return a hash by module name for the modules that define a class or function, and all that they import.

    Installed libraries are left out, apart from this package and one that itself defines a subclass of ours. A class
    of another library, such as a scikit-learn estimator, counts with its own module alone. A module with no file, as
    in a notebook, has no hash. Each file is read once, so the hashes describe the code that this process imported.
    """
    modules = [base.__module__ for base in getattr(definition, "__mro__", [definition])]
    packages = frozenset(name.partition(".")[0] for name in modules)
    if PACKAGE_NAME not in packages and (path := _find_module_file(modules[0])) and _is_library(modules[0]):
        return {modules[0]: _read_source(modules[0], path)[0]}
    return _hash_import_closure(tuple(modules), modules[0].partition(".")[0])


@cache
def _hash_import_closure(modules: tuple[str, ...], root_package: str) -> dict[str, str]:
    pending, visited, hashes = list(modules), set(), {}
    while pending:
        if (name := pending.pop()) in visited or not name:
            continue
        visited.add(name)
        pending.append(name.rpartition(".")[0])  # importing a module runs its package's __init__.py
        path = _find_module_file(name)
        if path and (name.partition(".")[0] in (PACKAGE_NAME, root_package) or not _is_library(name)):
            hashes[name], imported = _read_source(name, path)
            pending += imported
    return dict(sorted(hashes.items()))


def _find_module_file(name: str) -> Path | None:
    """Locate a module as the import system would, without running any code."""
    top_level, *parts = name.split(".")
    try:
        spec = find_spec(top_level)
    except (ImportError, ValueError):  # __main__ of a script or a notebook has no spec
        return None
    if spec is None:
        return None
    if not parts:
        return Path(spec.origin) if spec.has_location and spec.origin else None
    stems = [Path(location, *parts) for location in spec.submodule_search_locations or ()]
    candidates = (
        path for stem in stems for path in (stem / "__init__.py", *(Path(f"{stem}{end}") for end in all_suffixes()))
    )
    return next(filter(_is_file, candidates), None)


def _is_file(path: Path) -> bool:
    """Letter case counts, as it does for imports: `from package import Model` does not name model.py."""
    return path.is_file() and (sys.platform == "linux" or path in path.parent.iterdir())


@cache
def _is_library(name: str) -> bool:
    """Return whether a module belongs to the standard library or to an installed, not editable, distribution."""
    top_level = name.partition(".")[0]
    if (path := _find_module_file(top_level) or _find_module_file(name)) is None:
        return False
    root = path.parents[1] if path.stem == "__init__" else path.parent
    is_installed = not INSTALL_DIRECTORIES.isdisjoint(path.parts) or any(root.glob(f"{top_level}-*.dist-info"))
    return is_installed or (top_level in sys.stdlib_module_names and path.is_relative_to(sysconfig.get_path("stdlib")))


@cache
def _read_source(name: str, path: Path) -> tuple[str, list[str]]:
    """Return a file's hash, and the names that it imports."""
    content, imported = path.read_bytes(), []
    try:
        source = decode_source(content)
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # a compiled extension, or a module that cannot be imported
        pass
    else:
        package = name.split(".") if path.stem == "__init__" else name.split(".")[:-1]
        nodes = list(ast.walk(tree))
        imported = [module for node in nodes for module in _list_imports(node, package)]
        content = _strip_comments(source, nodes).encode()
    return hashlib.sha256(content).hexdigest()[:20], imported


def _strip_comments(source: str, nodes: list[ast.AST]) -> str:
    """Drop comments, docstrings and blank lines. The rest stays text, since tokens and trees vary between versions."""
    lines = dict(enumerate(source.split("\n"), 1))
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        row, column = token.start
        if token.type == tokenize.COMMENT:
            lines[row] = lines[row][:column].rstrip()
        elif token.type == tokenize.NL and not lines[row].strip():
            del lines[row]
    for node in nodes:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str):
            rows = range(node.lineno, (node.end_lineno or node.lineno) + 1)
            before, after = (
                lines.get(rows[0], "").encode()[: node.col_offset],
                lines.get(rows[-1], "").encode()[node.end_col_offset :],
            )
            if not (before + after).strip():
                lines = {row: line for row, line in lines.items() if row not in rows}
    return "\n".join(lines.values()).strip()


def _list_imports(node: ast.AST, package: list[str]) -> Iterator[str]:
    match node:
        case ast.Import(names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module, names, level):
            parent = [*(package[: len(package) + 1 - level] if level else []), *([module] if module else [])]
            yield from (".".join([*parent, alias.name]) for alias in names)
        case ast.Call(ast.Name(function) | ast.Attribute(attr=function), [ast.Constant(str(module)), *_]):
            if function in IMPORT_FUNCTIONS:
                yield ".".join(package) + module if module.startswith(".") else module
