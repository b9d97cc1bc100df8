import json
import socket
import time
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
import torch
from omegaconf import OmegaConf

from benchmark.core.sequences import Sequences
from benchmark.pipeline.components import build_component
from benchmark.results.cells import GROUPS, Cell
from benchmark.storage.catalog import CONFIG_DIRECTORY
from benchmark.storage.fingerprint import compute_digest
from benchmark.sweep.configuration import resolve_group

REFERENCE_DIRECTORY = Path(__file__).with_name("reference")
ROOT_DIRECTORY = Path(__file__).parents[1]
REQUIRES_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def load_reference(name):
    return json.loads((REFERENCE_DIRECTORY / f"{name}.json").read_text())["cases"]


def list_options(group):
    return sorted(path.stem for path in (CONFIG_DIRECTORY / group).glob("*.yaml"))


def load_settings(group, name, dataset="skab", protocol="default"):
    chosen = {"dataset": dataset, "protocol": protocol, group: name}
    tree = OmegaConf.create(
        {key: OmegaConf.load(CONFIG_DIRECTORY / key / f"{value}.yaml") for key, value in chosen.items()}
    )
    return resolve_group(tree, group)


def make_sequence(values):
    return Sequences.from_arrays([np.asarray(values)])


def generate_labels(rng, rows):
    """With both classes, and often with an event on the first or last row."""
    labels = np.repeat(rng.random(rows) < 0.3, rng.integers(1, 9, rows))[:rows]
    labels[rng.choice(rows, 2, replace=False)] = True, False
    return labels


def find_events(flags, bounds=()):
    events = []
    for row in np.flatnonzero(flags):
        if events and events[-1][1] == row and row not in bounds:
            events[-1][1] += 1
        else:
            events.append([row, row + 1])
    return events


def list_mlflow_runs(directory, experiment="benchmark", uri=None):
    from mlflow import MlflowClient

    client = MlflowClient(uri or f"sqlite:///{quote(str(directory))}/mlflow.db")
    return client.search_runs([client.get_experiment_by_name(experiment).experiment_id], max_results=10_000)


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def make_cell(dataset="d", model="m", scoring="s", threshold="top_k", seed=0, value=0.5, protocol="default", **fields):
    names = dict(zip(GROUPS, (dataset, model, scoring, threshold, protocol)))
    empty = {group: {} for group in GROUPS}
    data = {
        "fingerprint": "0" * 20,
        "entities": ["e"],
        "entity_fingerprints": ["0" * 20],
        "differences": [],
        "simulated": True,
    }
    metrics = dict.fromkeys(["fc1", "f1", "f1_point_adjusted", "precision", "event_recall", "fit_s"], value)
    defaults = {"settings": empty, "variants": empty, "changed": {}, "data": data, "deterministic": False}
    defaults |= {
        "versions": {"evaluation": "1"},
        "output": "errors",
        "status": "done",
        "metrics": metrics,
        "uses_labels": threshold == "top_k",
    }
    defaults |= {"chance": dict.fromkeys(["always_on", "top_k", "best_f"], dict.fromkeys(metrics, 0.1))}
    return Cell(compute_digest(names, seed, str(fields)), "code", "fit", seed, names, **defaults | fields)


def wait_until(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, f"the condition did not hold within {timeout_s} s"
        time.sleep(0.1)


def build_tiny_settings(name, **overrides):
    """Return a shipped model's settings at its smallest size, with those `overrides` that it has."""
    settings = load_settings("model", name)
    applicable = {key: value for key, value in overrides.items() if key in settings}
    return settings | build_component(settings).tiny | applicable
