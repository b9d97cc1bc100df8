"""Update benchmark/versions.json after editing the package: python scripts/versions.py [--bump COMPONENT ...]

Each component's output on a small simulated fixture is pinned to its version. If all outputs still match, the edited
source is recorded under the same versions, and users' results stay valid. If an edit changes results, on the fixture
or on any other input, name each affected component after --bump.
"""

import argparse
import inspect
import json
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from omegaconf import OmegaConf

from benchmark.core.entity import Entity
from benchmark.datasets.synthetic import Synthetic
from benchmark.metrics.columns import average_columns
from benchmark.models.estimator import Estimator
from benchmark.models.imported import ImportedScores
from benchmark.models.neural import NeuralModel
from benchmark.pipeline.chance import compute_chance_metrics
from benchmark.pipeline.components import build_component, import_target
from benchmark.pipeline.evaluation import DatasetEvaluator
from benchmark.pipeline.fitting import Fit, Fitter
from benchmark.pipeline.spec import RunSpec, build_preprocessor
from benchmark.results.inputs import EVALUATION_DEFINITION
from benchmark.storage.catalog import CONFIG_DIRECTORY
from benchmark.storage.sources import hash_sources
from benchmark.storage.versions import MANIFEST_PATH, Manifest, load_manifest
from benchmark.sweep.configuration import resolve_group

PINS_PATH = Path(__file__).parents[1] / "tests/reference/pinned_outputs.json"
PROTOCOLS = "default", "paper"  # under which outputs are pinned
# Rounding differs between processors, and training amplifies it.
RELATIVE_TOLERANCES = {"model": 2e-3, "training": 2e-3, "other": 1e-5}
# These have no config file.
UNCONFIGURED = {
    "fitting": Fit,
    "training": NeuralModel,
    "evaluation": EVALUATION_DEFINITION,
    "model/estimator": Estimator,
    "model/imported_scores": ImportedScores,
}
ESTIMATOR_SETTINGS = {
    "_target_": "benchmark.models.estimator.Estimator",
    "window": 3,
    "estimator": {"_target_": "sklearn.svm.OneClassSVM"},
}


@cache
def load_settings(group: str, option: str, protocol: str = "default") -> dict[str, Any]:
    """Return an option's resolved settings, beside dataset=synthetic."""
    tree = {
        name: _read_option(name, choice)
        for name, choice in ({"dataset": "synthetic", "protocol": protocol} | {group: option}).items()
    }
    return resolve_group(OmegaConf.create(tree), group)


def _read_option(group: str, option: str) -> Any:
    return OmegaConf.load(CONFIG_DIRECTORY / group / f"{option}.yaml")


@cache
def list_components() -> dict[str, Any]:
    """Return each component's class by name. Options that share a class are one component, named after the first."""
    components = dict(UNCONFIGURED)
    for path in sorted(
        path
        for group in ("dataset", "model", "scoring", "threshold")
        for path in CONFIG_DIRECTORY.glob(f"{group}/*.yaml")
    ):
        target = OmegaConf.load(path).get("_target_")
        if target and import_target(target) not in components.values():
            components[f"{path.parent.name}/{path.stem}"] = import_target(target)
    return components


def get_defaults(name: str) -> dict[str, Any]:
    group, _, option = name.partition("/")
    if group == "protocol":
        return load_settings(group, option)
    parameters = inspect.signature(list_components()[name]).parameters.values() if option else ()
    return json.loads(json.dumps({item.name: item.default for item in parameters if item.default is not item.empty}))


def build_manifest(bumped: list[str]) -> Manifest:
    """Return the manifest for the current source. Earlier import paths and first defaults are kept."""
    manifest: Manifest = {"components": {}, "sources": {}}
    for name in [
        *list_components(),
        *(f"protocol/{path.stem}" for path in sorted(CONFIG_DIRECTORY.glob("protocol/*.yaml"))),
    ]:
        previous = load_manifest()["components"].get(name, {"version": 1, "targets": [], "defaults": {}})
        definition = list_components().get(name)
        targets = [f"{definition.__module__}.{definition.__qualname__}"] if definition else []
        is_bumped, defaults = name in bumped, get_defaults(name)
        changed = [key for key, value in previous["defaults"].items() if defaults.get(key, value) != value]
        if changed and not is_bumped and not name.startswith(("dataset/", "protocol/")):
            sys.exit(f"The default of {changed[0]} changed. Undo that, or pass --bump {name}")
        manifest["components"][name] = {
            "version": previous["version"] + is_bumped,
            "targets": list(dict.fromkeys([*previous["targets"], *targets])),
            "defaults": defaults if is_bumped else defaults | previous["defaults"],
        }
        if definition and not name.startswith("dataset/"):  # a dataset is identified by its data
            manifest["sources"] |= hash_sources(definition)
    return manifest


def compute_output(name: str) -> list[float]:
    """Return the numbers that are pinned to a component's version, under both protocols."""
    return [float(value) for protocol in PROTOCOLS for value in _compute_protocol_output(name, protocol)]


def _compute_protocol_output(name: str, protocol: str) -> list[float]:
    group, _, option = name.partition("/")
    if group in ("scoring", "threshold"):
        stages = {"scoring": "error" if option == "npt" else "gauss_d", "threshold": "top_k"}
        same_class = [
            path.stem
            for path in sorted(CONFIG_DIRECTORY.glob(f"{group}/*.yaml"))
            if load_settings(group, path.stem)["_target_"] == load_settings(group, option)["_target_"]
        ]
        results = [_evaluate_fixture(protocol, **stages | {group: item}) for item in same_class]
        return [
            value
            for result in results
            for value in (*result.per_entity["threshold"], result.metrics["fc1"], result.metrics["auprc"])
        ]
    if name == "evaluation":
        metrics = [
            _evaluate_fixture(protocol, "gauss_d_k", "val_quantile").metrics,
            *map(average_columns, compute_chance_metrics([_prepare_fixture(protocol)], _build_spec(protocol)).values()),
        ]
        return [value for item in metrics for key, value in sorted(item.items()) if key != "fit_s"]
    fit = _fit_fixture(protocol, {"fitting": "linear_forecaster", "training": "lstm_ae"}.get(name, option))
    parts = [*np.array_split(fit.train.values, 2), *np.array_split(fit.test.values, 6), fit.test.values[:5]]
    return [np.abs(part).mean() for part in parts]


def _prepare_fixture(protocol: str) -> Entity:
    dataset = load_settings("dataset", "synthetic") | {"context_rows": 8}
    (entity,) = Synthetic(channels=4, train_rows=160, test_rows=120, sequences=2, events=2).read_entities(Path())
    return build_preprocessor(build_component(dataset), load_settings("protocol", protocol))(entity)


@cache
def _fit_fixture(protocol: str, model: str) -> Fit:
    settings = ESTIMATOR_SETTINGS if model == "estimator" else load_settings("model", model, protocol)
    settings = (
        settings | build_component(settings).tiny | ({"max_epochs": 2, "lr": 1e-3} if "max_epochs" in settings else {})
    )
    fitter = Fitter(lambda: build_component(settings), fill_warmup=not _build_spec(protocol).score_warmup)
    return fitter.fit_seed([_prepare_fixture(protocol)], 0)[0]


def _build_spec(protocol: str) -> RunSpec:
    options = {"dataset": "synthetic", "model": "raw_signal", "scoring": "gauss_d", "threshold": "top_k"}
    settings = {group: load_settings(group, option, protocol) for group, option in options.items()}
    return replace(RunSpec.from_settings(settings | {"protocol": load_settings("protocol", protocol)}), vus_buffer=10)


def _evaluate_fixture(protocol: str, scoring: str, threshold: str) -> Any:
    """The errors are the scaled signal's magnitude, so that no model's rounding enters."""
    entity = _prepare_fixture(protocol)
    fit = replace(_fit_fixture(protocol, "raw_signal"), test=entity.test.with_values(np.abs(entity.test.values)))
    pair = load_settings("scoring", scoring, protocol), load_settings("threshold", threshold, protocol)
    return DatasetEvaluator(_build_spec(protocol), [entity], [fit]).evaluate_pair(*map(build_component, pair))


def list_pinned_components() -> list[str]:
    """Datasets are identified by their data, and imported scores by their files."""
    return [name for name in list_components() if not name.startswith(("dataset/", "model/imported_scores"))]


def is_equal_to_pin(name: str, output: list[float], pinned_output: list[float]) -> bool:
    tolerance = RELATIVE_TOLERANCES.get(name.partition("/")[0], RELATIVE_TOLERANCES["other"])
    return len(output) == len(pinned_output) and np.allclose(output, pinned_output, rtol=tolerance, atol=1e-7)


def update_files(bumped: list[str]) -> None:
    manifest, pins = build_manifest(bumped), json.loads(PINS_PATH.read_bytes())
    changed = []
    for name in list_pinned_components():
        output, version = compute_output(name), manifest["components"][name]["version"]
        if pins.get(name, {}).get("version") != version:
            pins[name] = {"version": version, "output": [float(f"{value:.8g}") for value in output]}
        elif not is_equal_to_pin(name, output, pins[name]["output"]):
            changed.append(name)
    if changed:
        sys.exit(f"These outputs changed. Undo that, or pass --bump {' '.join(changed)}")
    _write_by_line(PINS_PATH, pins)
    MANIFEST_PATH.write_text(json.dumps(manifest, indent=1, sort_keys=True) + "\n")


def _write_by_line(path: Path, values: dict[str, Any]) -> None:
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in sorted(values.items()))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bump", nargs="+", default=[], choices=list(list_components()), metavar="COMPONENT")
    update_files(parser.parse_args().bump)
