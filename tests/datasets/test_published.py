import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from benchmark.core.exceptions import InputError, MissingDataError
from benchmark.core.ground_truth import GroundTruth
from benchmark.datasets.damadics import Damadics
from benchmark.datasets.loading import load, summarize_dataset
from benchmark.datasets.nasa import Msl, Smap
from benchmark.datasets.skab import Skab, Skab2022
from benchmark.datasets.smd import Smd
from benchmark.datasets.swat import Swat
from benchmark.datasets.synthetic import FAULTS, Synthetic
from benchmark.datasets.wadi import Wadi
from tests.datasets import raw_files


def get_cause_names(entity):
    return {row: {entity.channels[channel] for channel in channels} for row, channels in entity.causes.items()}


@pytest.mark.parametrize("dataset", [Skab(), Skab(join=True), Skab2022(), Skab2022(join=True), Msl(), Smap()])
def test_real_data_matches_the_expected_statistics(dataset, real_data):
    assert summarize_dataset(dataset, Path(real_data)).statistics == dataset.expected_statistics._asdict()


def test_smd_causes_are_matched_by_start(real_data):
    machines = {entity.name: entity for entity in load(Smd(), Path(real_data))[0]}
    assert (
        12_139 in GroundTruth.from_entity(machines["machine-3-2"]).events[0]
        and 12_139 not in machines["machine-3-2"].causes
    )
    assert set(machines["machine-3-3"].causes) == set(GroundTruth.from_entity(machines["machine-3-3"]).events[0])


def test_partial_nested_copy_loads_and_reports_missing_entities(real_data, tmp_path):
    for split in "train", "test":
        (directory := tmp_path / "smap_msl/data/data" / split).mkdir(parents=True)
        shutil.copy(f"{real_data}/smap_msl/{split}/F-8.npy", directory)
    shutil.copy(f"{real_data}/smap_msl/labeled_anomalies.csv", tmp_path / "smap_msl")
    (entity,), summary = load(Msl(), tmp_path)
    assert summary.differences == ["only 1 of its 27 entities are present"] and entity.labels[-1]


def test_swat_at_full_size(tmp_path):
    raw_files.write_swat(tmp_path / "swat" / "Physical", 495_000, 449_919)
    (entity,), summary = load(Swat(), tmp_path)
    assert summary.differences == [] and entity.test.values[228_378:228_380, 0].tolist() == [228_378, 263_729]
    causes = get_cause_names(entity)
    assert len(causes) == 33 and causes[1754] == {"MV101"} and causes[443_501 - 35_350] == {"LIT301"}


def test_swat_as_workbooks_or_with_decimal_commas_has_the_same_fingerprint(tmp_path):
    raw_files.write_swat(tmp_path / "plain/swat", 50, 1800)
    raw_files.write_swat(tmp_path / "commas/swat", 50, 1800, ";", ",")
    (tmp_path / "books/swat").mkdir(parents=True)
    for name, rows in (
        ("Normal_v1", raw_files.generate_swat_rows(50)),
        ("Attack_v0", raw_files.generate_swat_rows(1800, True)),
    ):
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in rows:
            sheet.append([float(cell) if cell[:1].isdigit() else cell for cell in row])
        book.save(tmp_path / f"books/swat/SWaT_Dataset_{name}.xlsx")
    summaries = [summarize_dataset(Swat(), tmp_path / name) for name in ("plain", "commas", "books")]
    assert len({summary.fingerprint for summary in summaries}) == 1
    assert "46 anomalous rows, expected 19,272" in summaries[0].differences


def test_kaggle_copy_of_swat_is_rejected(tmp_path):
    (tmp_path / "swat").mkdir()
    (tmp_path / "swat/merged.csv").touch()
    with pytest.raises(InputError, match="regrouped by label"):
        load(Swat(), tmp_path)


def test_wadi_a1_with_a_full_size_test_file(tmp_path):
    raw_files.write_wadi(tmp_path / "wadi", "A1", 500)
    (entity,), summary = load(Wadi(), tmp_path)
    assert summary.differences == ["500 training rows, expected 1,209,601"]
    assert np.isnan(entity.train.values[5, 1]) and len(entity.causes) == 12
    assert get_cause_names(entity)[60_900] == {"2_LT_002_PV", "1_AIT_001_PV"}
    shutil.rmtree(tmp_path)


def test_wadi_a2(tmp_path):
    raw_files.write_wadi(tmp_path / "wadi", "A2", 500)
    (entity,), _ = load(Wadi(release="A2"), tmp_path)
    assert entity.train.bounds.tolist() == [0, 300, 500] and entity.test.values.shape == (172_801, 123)
    assert entity.labels.sum() == 9948 and get_cause_names(entity)[5102] == {"1_MV_001_STATUS"}


def test_damadics_at_full_size(tmp_path):
    raw_files.write_damadics(tmp_path / "damadics")
    (entity,), summary = load(Damadics(), tmp_path)
    assert summary.differences == [] and (len(entity.train), len(entity.test)) == (6, 3)
    assert entity.train.values[0, :2].tolist() == [3, 10_800] and entity.test.values[12_275, :2].tolist() == [9, 57_275]
    assert get_cause_names(entity)[172_200] == {"P57_03"} and entity.labels[-1]


def test_missing_licensed_dataset_error_names_source_and_directory(tmp_path):
    with pytest.raises(MissingDataError, match=f"itrust/request-for-datasets.*Put it in {tmp_path}/swat"):
        load(Swat(), tmp_path)


def test_parse_cache_is_reused_until_a_file_changes(tmp_path, monkeypatch):
    raw_files.write_swat(tmp_path / "swat", 20, 30)
    first, path = summarize_dataset(Swat(), tmp_path), tmp_path / "swat/SWaT_Dataset_Attack_v0.csv"
    with monkeypatch.context() as patch:
        patch.setattr(Swat, "read_entities", None)
        assert load(Swat(window=7), tmp_path)[1] == first
    before = path.stat()
    path.write_text(path.read_text().replace("124.3135", "124.3136"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert summarize_dataset(Swat(), tmp_path).fingerprint != first.fingerprint


@pytest.mark.parametrize("fault", FAULTS)
def test_synthetic_faults_modify_only_the_causal_channel(fault):
    (faulty,), (clean,) = (Synthetic(faults=fault, events=events).read_entities(Path()) for events in (3, 0))
    changed = faulty.test.values != clean.test.values
    assert not changed[~faulty.labels].any() and len(faulty.causes) == 3
    for start, stop in zip(*GroundTruth.from_entity(faulty).events):
        assert tuple(np.flatnonzero(changed[start:stop].any(0))) == faulty.causes[start]


def test_causes_that_match_no_labelled_event_are_reported(command, real_data):
    output = command("data", "check", "smd", f"data_dir={real_data}")[1]
    assert re.search(
        "machine-3-3 has causes that match no labelled event.*: rows 4564-4567, rows 19459-19462\n", output
    )


def test_sweep_reports_a_cause_that_starts_no_event(sweep, monkeypatch):
    (entity,) = Synthetic().read_entities(Path())
    monkeypatch.setattr(Synthetic, "read_entities", lambda *_: [replace(entity, causes={**entity.causes, 7: (0,)})])
    output = sweep("dataset.seed=77", "metric=rc_top3")
    assert output.count("plant-1 has causes that match no labelled event, which diagnosis leaves out: row 7") == 2
