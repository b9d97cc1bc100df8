"""Which edits change a user's component's version."""

import importlib
import sys

import pytest

from benchmark.storage import sources
from benchmark.storage.sources import hash_sources

MODEL = '''
from benchmark import Model
{import_line}

class Mine(Model):
    """A docstring."""
    text = """a

b"""
'''


@pytest.fixture
def hash_model(tmp_path, monkeypatch):
    """Return a function that writes files, imports `my_model.Mine` as a new process would, and hashes its sources."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name in "project", "elsewhere":
        (tmp_path / name).mkdir()
        monkeypatch.syspath_prepend(tmp_path / name)

    def write_and_hash(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        for function in sources._read_source, sources._hash_import_closure, sources._is_library:
            function.cache_clear()
        importlib.invalidate_caches()
        try:
            return hash_sources(importlib.import_module("my_model").Mine)
        finally:
            for name in [name for name in sys.modules if name.startswith(("my_model", "my_helper"))]:
                del sys.modules[name]

    return write_and_hash


@pytest.mark.parametrize(
    ("import_line", "helper_path"),
    [
        ("import my_helper", "elsewhere/my_helper.py"),
        ("from my_helper import GAIN", "project/my_helper.py"),
        ("from my_helper.nested import gains", "elsewhere/my_helper/nested/gains.py"),
        ("import my_helper.nested", "elsewhere/my_helper/nested/__init__.py"),
        ("def load():\n    import my_helper", "elsewhere/my_helper.py"),
        ("import importlib\nimportlib.import_module('my_helper')", "elsewhere/my_helper.py"),
        ("import my_helper_relay", "elsewhere/my_helper/gains.py"),
    ],
)
def test_an_edit_to_a_helper_is_seen_however_it_is_imported(hash_model, import_line, helper_path):
    files = {"project/my_model.py": MODEL.format(import_line=import_line)}
    if "relay" in import_line:
        files |= {
            "project/my_helper_relay.py": "import my_helper",
            "elsewhere/my_helper/__init__.py": "from . import gains",
        }
    assert hash_model(files | {helper_path: "GAIN = 1"}) != hash_model({helper_path: "GAIN = 2"})


@pytest.mark.parametrize(
    ("old", "new", "is_seen"),
    [
        ("class Mine(Model):", "# A comment.\n\n\nclass Mine(Model):  # another", False),
        ("A docstring.", "Another,\n\n    longer one.", False),
        ("\n", "\r\n", False),
        ("a\n\nb", "a\nb", True),
        ("a\n\nb", "a\n\nb # no comment", True),
    ],
)
def test_only_comments_docstrings_blank_lines_and_line_endings_are_ignored(hash_model, old, new, is_seen):
    text = MODEL.format(import_line="")
    assert (
        hash_model({"project/my_model.py": text}) != hash_model({"project/my_model.py": text.replace(old, new)})
    ) is is_seen


def test_libraries_are_not_followed(hash_model):
    hashes = hash_model({"project/my_model.py": MODEL.format(import_line="import json, numpy, torch.nn")})
    assert {name.partition(".")[0] for name in hashes} == {"benchmark", "my_model"}
