import os
import shutil
import sys

import pytest

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.update(OMP_NUM_THREADS="1", NUMBA_NUM_THREADS="1", LOKY_MAX_CPU_COUNT="1")


def pytest_collection_modifyitems(items):
    """stumpy compiles for half a minute in each process. Adjacent tests at the start all go to one xdist worker."""
    items.sort(key=lambda item: "tsadis" not in item.name)


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    os.environ.update(XDG_CACHE_HOME=str(tmp_path_factory.mktemp("cache")), BENCHMARK_OFFLINE="1")


@pytest.fixture(scope="session")
def real_data():
    return os.environ.get("BENCHMARK_DATA") or pytest.skip("set BENCHMARK_DATA to test on real data")


@pytest.fixture
def command(monkeypatch, capsys):
    """Run `benchmark` in this process with these arguments, and return its exit code and output."""
    from benchmark.cli.main import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["benchmark", *map(str, arguments)])
        try:
            main()
            code = 0
        except SystemExit as stop:
            code = int(stop.code or 0)
        return code, "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def copy_empty_store(tmp_path_factory):
    """Return a function that gives a results directory an empty MLflow store, which takes seconds to create."""
    from benchmark.tracking.sqlite_store import SqliteStore

    template = tmp_path_factory.mktemp("store") / "mlflow.db"
    SqliteStore(template).prepare(may_set_aside=False)

    def copy_store(directory):
        directory.mkdir(exist_ok=True)
        if not (directory / "mlflow.db").exists():
            shutil.copy(template, directory)

    return copy_store


@pytest.fixture
def sweep(command, tmp_path, copy_empty_store):
    def run(*arguments, code=0, flags=(), creates_store=False):
        if not creates_store:
            copy_empty_store(tmp_path / "out")
        exit_code, output = command(
            *flags, "-m", f"results_dir={tmp_path / 'out'}", "report=false", "num_workers=0", *arguments
        )
        assert exit_code == code, output
        return output

    return run


@pytest.fixture
def results(tmp_path):
    from benchmark.results.cells import ResultStore

    return ResultStore(tmp_path / "out")
