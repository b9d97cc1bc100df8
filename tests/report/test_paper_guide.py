import re
import subprocess

from tests.docs.guides import CODE_BLOCK, run_guide
from tests.helpers import ROOT_DIRECTORY
from tests.report.latex import list_log_problems


def test_guide_ends_in_a_pdf_without_an_overfull_box(
    real_data, require_latex, copy_empty_store, tmp_path, monkeypatch, capsys
):
    (tmp_path / "results").mkdir()
    copy_empty_store(tmp_path / "results/runs")
    output = run_guide("paper.md", tmp_path, monkeypatch, capsys)
    assert "conf/model/EWMA_tuned.yaml" in output and "The reference is EWMA_tuned" in output
    table = (tmp_path / "results/runs/report/tables/models-with-gauss-d-fc1-at-top-k-default-protocol.md").read_text()
    assert re.search(r"^\| UAE †§ \| \S*0\.\d+", table, re.MULTILINE) and "EWMA (mean of its settings)" in table
    page = (tmp_path / "results/runs/report/index.html").read_text()
    assert '"entity":"C-1"' in page and '"timeline_notes":[]' in page  # timelines need no `trust` in the model
    blocks = CODE_BLOCK.findall((ROOT_DIRECTORY / "docs/paper.md").read_text())
    (script,) = [code for language, _, code in blocks if language == "bash"]
    process = subprocess.run(["bash", "-c", script], cwd=tmp_path, input=b"", capture_output=True)
    assert process.returncode == 0 and (tmp_path / "paper.pdf").is_file(), process.stdout[-2000:]
    assert list_log_problems(tmp_path / "paper.log") == []
