import re
import subprocess


def compile_document(directory, name):
    """Compile `name`.tex with its bibliography, and return the path of the log."""
    pdflatex = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode"]
    for command in [*pdflatex, "-draftmode"], ["bibtex"], [*pdflatex, "-draftmode"], pdflatex:
        process = subprocess.run([*command, name], cwd=directory, capture_output=True)
        assert process.returncode == 0, process.stdout[-2000:]
    return directory / f"{name}.log"


def list_log_problems(path):
    """Return the lines about overfull boxes, oversized floats, and undefined or duplicate references."""
    pattern = r"^.*(?:Overfull|too large|undefined|multiply defined).*"
    return re.findall(pattern, path.read_text(errors="replace"), re.MULTILINE)
