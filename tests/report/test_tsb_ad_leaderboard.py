import io

import numpy as np
import pandas as pd
import pytest

from benchmark.datasets.tsb_ad import FILE_NAME, TUNING_FILE_NUMBERS
from benchmark.ranking.entries import build_entries
from benchmark.report.tsb_ad import build_leaderboard_tables, format_submission_files, load_published_values
from tests.datasets.raw_files import write_tsb_ad_file

PUBLISHED = load_published_values()
GRADED_FILES = [next(name for name in PUBLISHED.index if name.startswith(number)) for number in ("002", "003", "057")]


@pytest.fixture
def run_experiment(sweep, results, tmp_path):
    """Return a function that sweeps simulated files with the names of three graded files and one tuning file."""
    for name in *GRADED_FILES, "004_MSL_id_3_Sensor_tr_530_1st_630":
        write_tsb_ad_file(tmp_path / "tsb_ad_m", name)

    def run_sweep(*arguments):
        sweep("experiment=tsb_ad_m", f"data_dir={tmp_path}", *arguments)
        return build_entries(results.load_cells())

    return run_sweep


def test_published_table_has_exactly_the_graded_files():
    numbers = {int(FILE_NAME.fullmatch(name)["number"]) for name in PUBLISHED.index}
    assert numbers == set(range(1, 201)) - TUNING_FILE_NUMBERS and PUBLISHED.shape == (180, 30)


def test_detectors_are_ranked_and_exported_on_the_graded_files(run_experiment):
    entries = run_experiment("model=random,pca", "seed=0,1", "threshold=top_k,val_max", "dataset.split=all")
    ranks, means = build_leaderboard_tables(entries)
    assert means.header == ["detector", "all files", "mean of sources", "MSL (2)", "SMD (1)"] and len(means.rows) == 32
    assert "3 of the leaderboard's 180 graded files" in means.notes[0]
    mean_rows, rank_rows = ({row[0]: [cell.mean for cell in row[1:]] for row in table.rows} for table in (means, ranks))

    def summarize_files(values):
        return [values.mean(0), (values[:2].mean(0) + values[2]) / 2, values[:2].mean(0), values[2]]

    assert mean_rows["CNN (published)"] == pytest.approx(summarize_files(PUBLISHED.loc[GRADED_FILES, "CNN"].to_numpy()))
    published_means, exports = summarize_files(PUBLISHED.loc[GRADED_FILES].to_numpy()), format_submission_files(entries)
    assert len(exports) == len(rank_rows) == 2
    for label, text, model in zip(sorted(rank_rows), exports.values(), ("pca", "random")):
        cells = next(entry.cells for entry in entries if entry.model == model)
        values = np.mean([cell.per_entity["vus_pr"] for cell in cells], 0)[[0, 1, 3]]
        assert mean_rows[label] == pytest.approx(summarize_files(values))
        assert rank_rows[label] == [
            1 + (column > mean).sum() for column, mean in zip(published_means, mean_rows[label])
        ]
        exported = pd.read_csv(io.StringIO(text), index_col="file")["VUS-PR"]
        assert exported.to_dict() == pytest.approx({f"{name}.csv": value for name, value in zip(GRADED_FILES, values)})


def test_other_evaluations_are_not_ranked(run_experiment):
    for argument in "protocol=default", "dataset.period_as_vus_buffer=false", "dataset.split=tuning":
        entries = run_experiment("model=pca", argument)
    assert len(entries) == 3 and not build_leaderboard_tables(entries) and not format_submission_files(entries)
