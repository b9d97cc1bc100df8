"""Sweeps on a subset of the entities, and a user's configs that replace shipped ones."""

import re

import pytest

from benchmark.models.pca import Pca
from benchmark.ranking.entries import build_entries
from benchmark.results.entities import restrict_cell
from benchmark.sweep.configuration import compose_config

DATA = "dataset.entities=3", "dataset.train_rows=200", "dataset.test_rows=200"


def test_a_subset_shares_its_fits_with_the_whole_dataset_and_no_entry_pools_them(sweep, results, monkeypatch):
    def count_fit(*arguments, fit=Pca.fit):
        fitted.append(fit(*arguments))

    fitted = []
    monkeypatch.setattr(Pca, "fit", count_fit)
    sweep(*DATA, "entities=[plant-1,*-3]", "seed=0")
    (subset,) = results.load_cells()
    assert subset.data["entities"] == ["plant-1", "plant-3"] and len(fitted) == 2
    assert "of which 0 are still to run" in sweep(*DATA, "exclude_entities=plant-2")

    sweep(*DATA, "seed=1")
    (whole,) = (cell for cell in results.load_cells() if cell.seed == 1)
    restricted = restrict_cell(whole, subset.data["entities"])
    assert len(fitted) == 3 and len(build_entries([subset, whole])) == 2
    assert (restricted.data, restricted.per_entity) == (subset.data, subset.per_entity)
    assert restricted.chance["top_k"] == pytest.approx(subset.chance["top_k"])


def test_a_dataset_without_a_selected_entity_is_skipped(sweep):
    output = sweep("dataset.entities=1,2", "entities=plant-2", "dry_run=true")
    assert "none of its entities is selected" in output and re.search(r"total +1 ", output)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("entities=[plant-1,plnat-2]", "'plnat-2' matches no entity"),
        ("exclude_entities=*", "select no entity"),
        ("entities=plant-1,plant-2", "entities=[a,b]"),
    ],
)
def test_an_invalid_selection_is_rejected(sweep, argument, message):
    assert message in sweep(*DATA, argument, code=2)


def test_a_users_option_replaces_a_shipped_one_but_their_top_level_config_does_not(sweep, results, tmp_path):
    files = {
        "model/pca.yaml": "_target_: benchmark.models.pca.Pca\nvariance: 0.5",
        "experiment/quickstart.yaml": "# @package _global_\nhydra: {sweeper: {params: {seed: 7, entities: plant-2}}}",
        "config.yaml": "unrelated: true",
    }
    for name, text in files.items():
        (tmp_path / "conf" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "conf" / name).write_text(text)
    sweep(*DATA, "experiment=quickstart", flags=["--config-dir", tmp_path / "conf"])
    (cell,) = results.load_cells()
    assert (cell.settings["model"]["variance"], cell.seed, cell.data["entities"]) == (0.5, 7, ["plant-2"])
    assert compose_config(["model=pca"], str(tmp_path / "conf")).model.variance == 0.5
