from pathlib import Path

import pytest


@pytest.fixture
def faulty_model(tmp_path, monkeypatch):
    """Return the flags that add `model=faulty` to a sweep."""
    (tmp_path / "conf/model").mkdir(parents=True)
    (tmp_path / "conf/model/faulty.yaml").write_text(
        f"_target_: faulty_model.Faulty\nfault: none\ndirectory: {tmp_path}\n"
    )
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    return ["--config-dir", tmp_path / "conf"]
