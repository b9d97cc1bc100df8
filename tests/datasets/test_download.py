import hashlib
import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from benchmark.core.exceptions import InputError, MissingDataError
from benchmark.datasets import download, skab
from benchmark.datasets.loading import load

TEXT = f"datetime;{';'.join(skab.CHANNELS)};anomaly\n" + "2020-03-01 15:44:06;1;2;3;4;5;6;7;8;0.0\n" * 5


class FlakyHandler(SimpleHTTPRequestHandler):
    """A file `<name>.statuses` lists the HTTP errors to respond with before `<name>` is served."""

    def do_GET(self):
        script = Path(self.translate_path(self.path) + ".statuses")
        if not script.exists() or not (statuses := script.read_text().split()):
            return super().do_GET()
        script.write_text(" ".join(statuses[1:]))
        return self.send_error(int(statuses[0]))


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A server on loopback with a two-file SKAB."""
    names = ["anomaly-free/anomaly-free.csv", "other/9.csv"]
    for name in names:
        (path := tmp_path / "served/skab" / name).parent.mkdir(parents=True)
        path.write_text(TEXT)
    for module in skab, download:
        monkeypatch.setattr(
            module, "load_checksums", lambda _: dict.fromkeys(names, hashlib.sha256(TEXT.encode()).hexdigest())
        )
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(FlakyHandler, directory=tmp_path / "served")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("BENCHMARK_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("BENCHMARK_OFFLINE", "0")
        monkeypatch.setattr(download, "RETRY_DELAYS_S", (0.01, 0.02, 0.04))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield tmp_path / "served/skab"
        server.shutdown()


def test_first_use_downloads(mirror, tmp_path, capsys):
    assert load(skab.Skab(), tmp_path / "data")[0][0].test.rows == 5
    assert "Downloading skab" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("corrupt_file", "message"), [(lambda path: path.write_text("x"), "SHA256"), (Path.unlink, "404")]
)
def test_a_failed_download_leaves_no_dataset_and_can_be_repeated(mirror, tmp_path, corrupt_file, message):
    corrupt_file(mirror / "other/9.csv")
    with pytest.raises(InputError, match=message):
        load(skab.Skab(), tmp_path / "data")
    assert not (tmp_path / "data/skab").exists()
    (mirror / "other/9.csv").write_text(TEXT)
    assert load(skab.Skab(), tmp_path / "data")[0][0].train.rows == 5


def test_offline_mode_downloads_nothing(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHMARK_OFFLINE", "1")
    with pytest.raises(MissingDataError, match=r"BENCHMARK_OFFLINE.*github.com/waico/SKAB"):
        load(skab.Skab(), tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_the_data_command_downloads_lists_and_checks(mirror, tmp_path, command):
    data_dir_override = f"data_dir={tmp_path / 'my data (1)'}"
    assert "downloads on first use" in command("data", "list", "skab", data_dir_override)[1]
    assert command("data", "download", "skab", data_dir_override)[0] == 0
    assert "on disk" in command("data", "list", "skab", data_dir_override)[1]
    (tmp_path / "my data (1)/skab/other/9.csv").write_text(TEXT + TEXT.splitlines()[1])
    code, output = command("data", "check", "skab", data_dir_override)
    assert code == 1 and "6 test rows, expected 37,459" in output and "9.csv is not the published file" in output
    code, output = command("data", "download", "wadi", data_dir_override)
    assert code == 2 and "request-for-datasets" in output


def test_transient_http_errors_are_retried(mirror, tmp_path):
    (mirror / "other/9.csv.statuses").write_text("429 503 429")
    assert load(skab.Skab(), tmp_path / "data")[0][0].test.rows == 5


@pytest.mark.parametrize(
    ("status", "code", "message"), [(429, 2, "cannot download skab: 429"), (404, 0, "Skipped dataset skab")]
)
def test_only_a_permanent_failure_lets_a_sweep_skip_the_dataset(mirror, sweep, tmp_path, status, code, message):
    (mirror / "other/9.csv.statuses").write_text(f"{status} " * 4)
    assert message in sweep(
        "dataset=skab,synthetic", "skip_missing=true", f"data_dir={tmp_path}", "dry_run=true", code=code
    )


def test_a_download_applies_the_umask_and_keeps_existing_files(mirror, tmp_path):
    (mirror / "anomaly-free/anomaly-free.csv.statuses").write_text("429 " * 4)
    with pytest.raises(InputError):
        download.download_dataset(skab.Skab(), tmp_path / "skab")
    (tmp_path / "skab/other").mkdir(parents=True)
    (tmp_path / "skab/other/9.csv").write_text("mine")
    previous_umask = os.umask(0o027)
    try:
        download.download_dataset(skab.Skab(), tmp_path / "skab")
    finally:
        os.umask(previous_umask)
    assert (tmp_path / "skab/other/9.csv").read_text() == "mine"
    assert (tmp_path / "skab/anomaly-free/anomaly-free.csv").stat().st_mode & 0o777 == 0o640
