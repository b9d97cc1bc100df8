"""Runs the examples of a page of the manual."""

import io
import re
import runpy
import shlex
import sys
from pathlib import Path

from tests.helpers import ROOT_DIRECTORY

CODE_BLOCK = re.compile(r'```(\w+)(?: title="(.*?)")?\n(.*?)```', re.DOTALL)


def run_guide(name, directory, monkeypatch, capsys):
    """Write each titled block to its file, run each `python` and `sh` block in `directory`, and return the output.

    Commands run in this process, since importing torch and MLflow for each would take longer than the examples.
    """
    monkeypatch.chdir(directory)
    monkeypatch.syspath_prepend(directory)
    for language, title, code in CODE_BLOCK.findall((ROOT_DIRECTORY / "docs" / name).read_text()):
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(code)
            monkeypatch.syspath_prepend(directory)  # clears the import system's directory cache
        elif language == "python":
            exec(code, {"__name__": "__main__"})
        elif language == "sh":
            for line in code.splitlines():
                run_command_line(line, monkeypatch, capsys)
    return capsys.readouterr().out


def run_command_line(line, monkeypatch, capsys):
    words = shlex.split(line, comments=True)
    if words[0] == "cat":
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(words[1]).read_bytes())))
        words = words[3:]
    module, *arguments = words[2:] if words[:2] == ["python", "-m"] else words
    is_sweep = module == "benchmark" and arguments[0] not in ("data", "detect", "report")
    monkeypatch.setattr(sys, "argv", [module, *arguments, *["num_workers=0"] * is_sweep])
    try:
        runpy.run_module(module, run_name="__main__")
    except SystemExit as stop:
        assert not stop.code, f"{line}\n{capsys.readouterr()}"
