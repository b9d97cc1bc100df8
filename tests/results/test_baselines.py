"""The published cells."""

import re
import runpy
from dataclasses import replace

import pytest

from benchmark.ranking.entries import build_entries
from benchmark.ranking.selection import select_for_ranking
from benchmark.ranking.tables import build_model_rankings
from benchmark.results import baselines
from tests.helpers import ROOT_DIRECTORY
from tests.results.cells import make_entity_cell


@pytest.fixture
def published_cells(tmp_path, monkeypatch):
    monkeypatch.setattr(baselines, "PUBLISHED", tmp_path)
    cells = [
        make_entity_cell("baseline", [0.1, 0.2, 0.6]),
        make_entity_cell("mine", [0, 0, 0]),
        make_entity_cell("other_scoring", [1, 1, 1], scoring="t"),
        make_entity_cell("outdated", [1, 1, 1], versions={"evaluation": "1", "model/pca": "0"}),
    ]
    baselines.write_archive(cells, tmp_path / "default-msl.jsonl.xz")


def test_both_sides_are_restricted_to_their_shared_entities(published_cells):
    entries = build_entries(baselines.add_baselines([make_entity_cell("mine", [0.3, 0.7, 0.9], "bcd")]))
    assert {entry.model: entry.get_mean("fc1") for entry in entries} == pytest.approx({"mine": 0.5, "baseline": 0.4})
    assert len({entry.dataset for entry in entries}) == 1 and entries[0].first.data["entities"] == ["b", "c"]
    (ranking,) = build_model_rankings(entries, "fc1")
    assert ranking.methods == ["baseline †§", "mine †"] and "§ a published baseline" in " ".join(ranking.table.notes)


@pytest.mark.parametrize("fields", [{"entities": "xyz"}, {"protocol": "paper"}])
def test_cell_without_comparable_baselines_gets_a_note(published_cells, fields):
    (cell,) = baselines.add_baselines([make_entity_cell("mine", [1, 1, 1], **fields)])
    assert cell.metrics == {"fc1": 1} and cell.notes[0].startswith("No published baselines for msl: ")


def test_tuning_entities_are_excluded_from_every_method(published_cells):
    cells = [make_entity_cell("mine", [0.9, 0.3, 0.5]), make_entity_cell("tuned", [1, 0.7, 0.7], tuning_entities=["a"])]
    entries = build_entries(select_for_ranking(cells, False, "published"))
    assert {entry.model: entry.get_mean("fc1") for entry in entries} == pytest.approx(
        {"mine": 0.4, "tuned": 0.7, "baseline": 0.4}
    )
    assert (
        "Excluded from msl, since a model was tuned on them: a." in build_model_rankings(entries, "fc1")[0].table.notes
    )


def test_published_model_without_a_dataset_does_not_remove_the_dataset():
    cells = [
        replace(cell, names=cell.names | {"model": "mine"})
        for dataset in ("msl", "skab", "smap")
        for cell in baselines.load_published_cells(f"paper-{dataset}", "own")
        if cell.title.endswith("raw_signal gauss_d_k top_k seed=0")
    ]
    notes = " ".join(build_model_rankings(build_entries(baselines.add_baselines(cells)), "fc1")[0].table.notes)
    assert "over 3 blocks" in notes and re.search("Not ranked, since each lacks a value on a dataset: .*mscred", notes)
    changed = replace(cells[1], variants=cells[1].variants | {"dataset": cells[1].variants["dataset"] | {"window": 50}})
    assert baselines.add_baselines([changed])[0].notes == [
        "No published baselines for skab: they were run with dataset.window=100."
    ]


def test_committed_cells_give_the_committed_tables(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT_DIRECTORY / "scripts/results")
    runpy.run_path(ROOT_DIRECTORY / "scripts/results/__main__.py")["write_studies"](tmp_path, has_figures=False)
    generated, committed = (
        {
            path.relative_to(root): path.read_bytes()
            for study in tmp_path.iterdir()
            for path in root.glob(f"{study.name}/*.md")
        }
        for root in (tmp_path, ROOT_DIRECTORY / "results")
    )
    assert len(generated) > 10 and generated == committed
