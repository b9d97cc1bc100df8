import pytest

from benchmark.core.exceptions import InputError
from benchmark.ranking.entries import build_entries
from benchmark.results.entities import restrict_cell, select_entities, select_entity_names
from benchmark.results.selection import select_cells
from tests.results.cells import make_entity_cell


@pytest.mark.parametrize(
    ("entities", "exclude_entities", "expected"),
    [
        (None, None, ["C-1", "M-1", "M-10", "a[1]", "7"]),
        (["M-*", "C-1"], None, ["C-1", "M-1", "M-10"]),
        (["M-*"], ["M-1"], ["M-10"]),
        (["a[1]", 7], None, ["a[1]", "7"]),
    ],
)
def test_names_match_literally_or_as_globs(entities, exclude_entities, expected):
    assert select_entity_names(["C-1", "M-1", "M-10", "a[1]", "7"], entities, exclude_entities) == expected


@pytest.mark.parametrize(
    ("entities", "exclude_entities", "message"),
    [
        (["z*"], None, r"entities: 'z\*' matches no entity"),
        (None, ["A"], "exclude_entities: 'A'"),
        (["a"], ["*"], "select no"),
    ],
)
def test_pattern_without_a_match_is_rejected(entities, exclude_entities, message):
    with pytest.raises(InputError, match=message):
        select_entities([make_entity_cell("m", [1, 2])], entities, exclude_entities)


def test_restriction_averages_metrics_and_chance_again_and_drops_whole_dataset_values():
    cell = make_entity_cell("m", [0.2, None, 0.6], chance_per_entity={"always_on": {"fc1": [0.1, None, 0.3]}})
    cell.metrics["fit_s"], cell.events = 9, [{"entity": "a"}, {"entity": "c"}]
    restricted = restrict_cell(cell, ["b", "c"])
    assert (restricted.metrics, restricted.chance) == ({"fc1": 0.6}, {"always_on": {"fc1": 0.3}})
    assert restricted.events == [{"entity": "c"}] and restricted.data["differences"] == [
        "restricted to 2 of 3 entities"
    ]


def test_restricted_cell_and_cell_run_on_the_subset_count_once():
    whole, other_dataset = make_entity_cell("m", [0.2, 0.4, 0.9]), make_entity_cell("m", [1], "z", dataset="other")
    (entry,) = build_entries(select_cells([whole, restrict_cell(whole, "ab"), other_dataset], ["a", "b"], None, None))
    assert len(entry.cells) == 1 and entry.get_mean("fc1") == pytest.approx(0.3)
