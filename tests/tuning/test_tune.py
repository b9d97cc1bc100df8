import importlib
import re
from pathlib import Path

import pytest
import yaml
from omegaconf import OmegaConf

from benchmark.core.exceptions import InputError
from benchmark.ranking.entries import build_entries
from benchmark.ranking.selection import select_for_ranking
from benchmark.storage.catalog import CONFIG_DIRECTORY, SEARCH_SPACE_KEY, drop_metadata
from benchmark.sweep.grid import Variant
from benchmark.sweep.job import JobOutput
from benchmark.tuning.space import read_search_space
from tests.helpers import list_mlflow_runs, list_options

MODEL = """
_target_: tunable.Smoother
width: 2
power: 1.0
max_epochs: null
last_epoch: 1000
_search_space_:
  width: tag(log, changes_loss, int(interval(15, 60)))
  power: interval(0.5, 3)
"""
DATASET = (
    "{defaults: [synthetic], _target_: tunable.Relabelled, entities: 3, channels: 2, train_rows: 900, test_rows: 300}"
)
BY_LOSS = "tune.objective=validation_loss", "entities=plant-1"


@pytest.fixture
def config_directory(tmp_path, monkeypatch):
    for name, text in {"model/smoother": MODEL, "dataset/plants": DATASET}.items():
        (tmp_path / "conf" / name).parent.mkdir(parents=True)
        (tmp_path / "conf" / f"{name}.yaml").write_text(text)
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=":")
    return tmp_path / "conf"


@pytest.fixture
def fitted_settings(config_directory):
    (settings := importlib.import_module("tunable").fitted_settings).clear()
    return settings


@pytest.fixture
def tune(command, config_directory, tmp_path, copy_empty_store):
    def run_tune(*arguments, code=0, results_name="out"):
        copy_empty_store(tmp_path / results_name)
        defaults = "model=smoother", "dataset=plants", "num_workers=0", f"results_dir={tmp_path / results_name}"
        exit_code, output = command("tune", "--config-dir", config_directory, *defaults, *arguments)
        assert exit_code == code, output
        return output

    return run_tune


def read_tuned_config(config_directory):
    return yaml.safe_load((config_directory / "model/smoother_tuned.yaml").read_text())


def list_trial_lines(output):
    return re.findall(r"^smoother trial .*", output, re.MULTILINE)


@pytest.mark.parametrize(
    ("objective", "ranked_names"),
    [
        (["tune.objective=injected_faults"], "plant-1 plant-2 plant-3"),
        (["tune.objective=validation_loss", "model.max_epochs=2"], "plant-1 plant-2 plant-3"),
        (["tune.objective=labels", "entities=[plant-1]"], "plant-2 plant-3"),
    ],
)
def test_changing_the_ranked_entities_labels_changes_no_trial_and_no_tuned_setting(
    tune, config_directory, monkeypatch, objective, ranked_names
):
    def run_search(relabelled_names):
        monkeypatch.setenv("RELABELLED", relabelled_names)
        output = tune(*objective, "tune.trials=4", results_name=f"out {relabelled_names}")
        return list_trial_lines(output), read_tuned_config(config_directory)

    expected = run_search("")
    assert len(expected[0]) == 4 and run_search(ranked_names) == expected
    if "tune.objective=labels" in objective:  # the control: the tuning entity's labels do change the search
        assert run_search("plant-1")[0] != expected[0]


def test_a_sweep_takes_the_tuned_config_and_ranks_no_model_on_its_tuning_entities(
    tune, sweep, results, config_directory
):
    output = tune("tune.objective=labels", "entities=[*-1]", "+dataset.shares_test_rows=true", "tune.trials=4")
    assert "leave out the tuning entities: plants plant-1, plants plant-2" in output and not results.load_cells()
    best_value = max(float(line.rpartition(" ")[2]) for line in list_trial_lines(output))
    config, flags = read_tuned_config(config_directory), ["--config-dir", config_directory]

    sweep("dataset=plants", "model=glob(smoother*)", flags=flags)
    cells = {cell.names["model"]: cell for cell in results.load_cells()}
    assert cells["smoother_tuned"].data["entities"] == ["plant-3"] and len(cells["smoother"].data["entities"]) == 3
    assert cells["smoother_tuned"].settings["model"] == drop_metadata(config)
    ranked_entries = build_entries(select_for_ranking(cells.values(), False, None))
    assert [(entry.dataset, entry.first.data["entities"]) for entry in ranked_entries] == [("plants", ["plant-3"])] * 2
    assert "was tuned on the test labels" in sweep(
        "dataset=plants", "model=smoother_tuned", "entities=*-1", flags=flags
    )
    assert "was tuned on the test labels" in sweep(  # the same entity under another dataset name
        "model=smoother_tuned", "dataset.channels=2", "dataset.train_rows=900", "dataset.test_rows=300", flags=flags
    )

    settings = f"model.width={config['width']}", f"model.power={config['power']}"
    sweep("dataset=plants", "model=smoother", "entities=plant-1", *settings, flags=flags)
    latest = max(results.load_cells(), key=lambda cell: cell.finished)
    assert latest.metrics["fc1"] == pytest.approx(best_value, rel=1e-3)

    tune("model=smoother_tuned", "tune.trials=1", "tune.suffix=again")
    retuned = yaml.safe_load((config_directory / "model/smoother_tuned_again.yaml").read_text())
    assert retuned["_tuned_on_"] == config["_tuned_on_"]


def test_the_search_prunes_finds_the_minimum_and_logs_each_trial(tune, results, config_directory, fitted_settings):
    output = tune(*BY_LOSS, "model.max_epochs=9", "tune.trials=14")
    config, runs = read_tuned_config(config_directory), list_mlflow_runs(results.directory, "benchmark tuning")
    assert config["power"] == pytest.approx(2, abs=0.2) and (config["width"], config["max_epochs"]) == (2, 9)
    completed = [run for run in runs if run.info.status == "FINISHED"]
    assert len({run.info.run_name for run in runs}) == 14 and len(runs) - len(completed) == output.count("was pruned")
    assert 1 < len(completed) == sum(epochs == 9 for *_, epochs in fitted_settings) < 8
    best_run = min(completed, key=lambda run: run.data.metrics["validation_loss"])
    assert best_run.data.params["model.power"] == str(config["power"])
    assert all("validation_loss" not in run.data.metrics for run in runs if run not in completed)


def test_a_converged_trial_is_not_fitted_again_with_more_epochs(tune, fitted_settings):
    tune(*BY_LOSS, "model.max_epochs=90", "model.last_epoch=12", "tune.trials=1")
    assert [epochs for *_, epochs in fitted_settings] == [10, 30]


def test_without_epochs_trials_are_pruned_on_nested_subsets_of_entities(tune, fitted_settings):
    output = tune("tune.objective=labels", "dataset.entities=9", "dataset.train_rows=99", "tune.trials=4")
    fit_counts = [fitted_settings.count(settings) for settings in dict.fromkeys(fitted_settings)]
    assert fit_counts[0] == 9 and set(fit_counts) <= {1, 3, 9}
    assert sum(count < 9 for count in fit_counts) == output.count("was pruned") > 0


def test_an_interrupted_and_extended_search_equals_one_that_ran_in_workers(tune, results, monkeypatch, fitted_settings):
    def save_then_interrupt(output, store, save=JobOutput.save):
        save(output, store)
        if len(fitted_settings) == 6:
            raise KeyboardInterrupt

    arguments = *BY_LOSS, "model.max_epochs=9"
    with monkeypatch.context() as patch:
        patch.setattr(JobOutput, "save", save_then_interrupt)
        tune(*arguments, "tune.trials=6", code=130)
    tune(*arguments, "tune.trials=6")
    resumed = tune(*arguments, "tune.trials=10")
    assert len(fitted_settings) == len(set(fitted_settings))
    assert len(list_mlflow_runs(results.directory, "benchmark tuning")) == 10
    parallel = tune(*arguments, "tune.trials=10", "num_workers=2", results_name="parallel")
    assert sorted(list_trial_lines(parallel)) == sorted(list_trial_lines(resumed))


def test_a_failed_trial_does_not_stop_the_search_and_each_model_gets_the_same_budget(tune, results, config_directory):
    (config_directory / "model/fragile.yaml").write_text(
        "defaults: [smoother]\n_search_space_:\n  width: choice(13, 14)\n  power: null\n"
    )
    output = tune("model=fragile,smoother,raw_signal", "entities=plant-1", "tune.trials=5")
    assert "failed: width=13 is invalid" in output and "width 14 crashes" in output and "Skipped model raw_" in output
    assert re.search(r"fragile +1 +0 +4 .* defaults", output) and re.search(r"smoother +5 +0 +0 ", output)
    assert [run.info.status for run in list_mlflow_runs(results.directory, "benchmark tuning")].count("FAILED") == 4


def test_a_network_is_tuned_on_its_validation_loss(tune, config_directory):
    (config_directory / "model/net.yaml").write_text(
        "defaults: [fc_ae]\nlr: 1.0e-7\n_search_space_: {lr: 'interval(0.003, 0.01)', batch_size: null}"
    )
    tune(*BY_LOSS, "model=net", "model.max_epochs=2", "tune.trials=2")
    config = yaml.safe_load((config_directory / "model/net_tuned.yaml").read_text())
    assert 0.003 <= config["lr"] <= 0.01 and config["window"] == "${dataset.window}"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["model=raw_signal"], "add _search_space_"),
        (["model.width=3,4"], "cannot be swept while tuning"),
        (["tune.trails=3"], "tune.trials"),
        (["tune.trials=0"], "trials=0 is invalid"),
        (["tune.suffix=../x"], "suffix='../x' is invalid"),
        (["dataset.train_rows=200"], "about 800 consecutive training rows"),
        ([*BY_LOSS, "tune.trials=1"], "validation_loss is undefined for model=smoother"),
    ],
)
def test_invalid_arguments_are_reported(tune, config_directory, arguments, message):
    assert message in tune(*arguments, code=2) and not list(config_directory.glob("model/*tuned*"))


def test_a_users_config_with_the_tuned_name_is_kept(tune, config_directory, fitted_settings):
    (config_directory / "model/smoother_tuned.yaml").write_text("mine: 1")
    assert "was not written by benchmark" in tune(code=2)
    assert read_tuned_config(config_directory) == {"mine": 1} and not fitted_settings


def test_a_search_space_is_not_part_of_a_cells_identity(sweep, config_directory):
    arguments, flags = ("model=smoother", "dataset=plants"), ["--config-dir", config_directory]
    sweep(*arguments, flags=flags)
    (config_directory / "model/smoother.yaml").write_text(MODEL.partition(SEARCH_SPACE_KEY)[0])
    assert "of which 0 are still to run" in sweep(*arguments, flags=flags)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("interval(0, 1)", "FloatDistribution(high=1.0, log=False, low=0.0, step=None)"),
        ("tag(log, int(interval(1, 8)))", "IntDistribution(high=8, log=True, low=1, step=1)"),
        ("choice(1, mean, true, 'a b')", "CategoricalDistribution(choices=(1, 'mean', True, 'a b'))"),
    ],
)
def test_distributions_follow_hydras_grammar(text, expected):
    model = Variant("m", {"inner": {"x": 1}}, metadata={SEARCH_SPACE_KEY: {"inner.x": text}})
    assert repr(read_search_space(model, [], False)["inner.x"]) == expected


@pytest.mark.parametrize(
    "space",
    [{"y": "choice(1, 2)"}, *({"x": text} for text in ("3", "interval(2, 1)", "tag(lgo, interval(1, 2))", "a(", [1]))],
)
def test_an_invalid_search_space_names_its_model(space):
    with pytest.raises(InputError, match="_search_space_ of model m"):
        read_search_space(Variant("m", {"x": 1}, metadata={SEARCH_SPACE_KEY: space}), [], False)


def test_every_shipped_search_space_is_valid():
    for name in list_options("model"):
        config = OmegaConf.to_container(OmegaConf.load(CONFIG_DIRECTORY / "model" / f"{name}.yaml"))
        space = read_search_space(Variant(name, drop_metadata(config), metadata=config), [], False)
        assert space.keys() == config.get(SEARCH_SPACE_KEY, {}).keys()
