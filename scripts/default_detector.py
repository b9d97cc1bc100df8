"""Measure the default detector on the open datasets. This prints the tables of docs/ensemble.md.

python scripts/default_detector.py datasets    # Fc1 and false alarms, on the development and held-out entities
python scripts/default_detector.py baseline    # the same for uae with gauss_d and auto
python scripts/default_detector.py sensors     # one simulated fault among 10, 100 and 1,000 sensors
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import benchmark
from benchmark.core.entity import Entity
from benchmark.core.sequences import Sequences, find_runs
from benchmark.datasets.loading import load
from benchmark.detector.alarms import AlarmLog
from benchmark.models.base import Model
from benchmark.models.uae import Uae
from benchmark.pipeline.chance import compute_chance_metrics
from benchmark.pipeline.components import build_option
from benchmark.pipeline.evaluation import DatasetEvaluator
from benchmark.pipeline.spec import RunSpec
from benchmark.storage.catalog import get_default_data_dir

SPLIT_DATASETS = "asd", "jumpstarter_2", "jumpstarter_3"
DATASETS = "smd", "msl", "smap", "skab", *SPLIT_DATASETS, "batadal"
HALVES = "development", "held-out"
REDUCED_BUDGET_STRIDES = {"smd": 10, "asd": 3, "jumpstarter_2": 3, "jumpstarter_3": 3, "batadal": 3}
REDUCED_BUDGET_EPOCHS = 30


def get_half(dataset_name: str, entity: Entity) -> str:
    is_held_out = dataset_name == "batadal" or (dataset_name in SPLIT_DATASETS and int(entity.name[-1]) % 2 == 0)
    return HALVES[is_held_out]


def evaluate_dataset(dataset_name: str, halves: list[str], is_baseline: bool) -> pd.DataFrame:
    """Return each entity's metrics under the scoring function and threshold that `benchmark detect fit` chooses."""
    dataset = build_option("dataset", dataset_name)
    raw_entities = load(dataset, Path(get_default_data_dir()))[0]
    model: Model | str = "uae" if is_baseline else "ensemble"
    if is_baseline and dataset_name in REDUCED_BUDGET_STRIDES:
        model = Uae(stride=REDUCED_BUDGET_STRIDES[dataset_name], max_epochs=REDUCED_BUDGET_EPOCHS)
    spec = RunSpec.from_components(dataset, model, is_deployed=True)
    entities = [spec.preprocessor(entity) for entity in raw_entities if get_half(dataset_name, entity) in halves]
    if not entities:
        return pd.DataFrame()
    evaluator = DatasetEvaluator(spec, entities, spec.create_fitter().fit_seed(entities, spec.seed))
    frame = pd.DataFrame(evaluator.evaluate_pair(spec.scoring, spec.threshold).per_entity, dtype=float)
    top_k_fc1 = evaluator.evaluate_pair(spec.scoring, build_option("threshold", "top_k")).per_entity["fc1"]
    if dataset_name == "skab":
        print("SKAB, top-k Fc1 of random scores:", compute_chance_metrics(entities, spec)["top_k"]["fc1"][0])
    entity_halves = [get_half(dataset_name, entity) for entity in entities]
    return frame.assign(dataset=dataset_name, half=entity_halves, top_k_fc1=top_k_fc1)


def print_dataset_table(dataset_names: list[str], halves: list[str], is_baseline: bool) -> None:
    frame = pd.concat(evaluate_dataset(name, halves, is_baseline) for name in dataset_names)
    frame["flagged_percent"] = 100 * frame["false_alarm_rate"]
    columns = {
        "entities": ("fc1", "size"),
        **{name: (name, "mean") for name in ("fc1", "event_recall", "top_k_fc1", "rc_top3") if name in frame},
        "median_flagged_percent": ("flagged_percent", "median"),
        "max_flagged_percent": ("flagged_percent", "max"),
    }
    for keys in ["half", "dataset"], ["dataset"], ["half"]:
        print(frame.groupby(keys).agg(**columns).round(3).to_string(), end="\n\n")


def print_attack_table() -> None:
    """List the alarms on BATADAL's last file, with the numbers of the attacks that each overlaps."""
    (entity,), _ = load(build_option("dataset", "batadal"), Path(get_default_data_dir()))
    *_, values = entity.test
    starts, stops = find_runs(Sequences.from_arrays([np.asarray(entity.labels)[-len(values) :]]))
    log = AlarmLog(detector := benchmark.Detector.fit(entity))
    alarms = [*log.feed(detector.score(values)), *(alarm for alarm, _ in log.list_open_alarms())]
    for alarm in alarms:
        attack_numbers = np.flatnonzero((starts <= alarm.end) & (stops > alarm.start)) + 1
        print(f"{alarm.kind}, rows {alarm.start}-{alarm.end}, {', '.join(alarm.sensors)}: attacks {attack_numbers}")


def print_sensor_count_table(seed_count: int = 5) -> None:
    """Add a 20-row drop to one of many simulated sensors, half of them periodic, all with unit Gaussian noise."""
    rows = []
    for sensor_count in 10, 100, 1000:
        for seed in range(seed_count):
            rng = np.random.default_rng(seed)
            phases = np.arange(3000)[:, None] / rng.uniform(8, 25, sensor_count) + rng.uniform(0, 6, sensor_count)
            values = 3 * np.sin(phases) * (np.arange(sensor_count) % 2) + rng.normal(size=phases.shape)
            detector, test = benchmark.Detector.fit(values[:2000]), values[2000:]
            row = {"sensors": sensor_count, "flagged_percent": 100 * detector.score(test).alarm.mean()}
            for drop in 4, 6, 10, 27:
                faulty = test[:320].copy()
                faulty[300:, seed] -= drop
                row[f"found_{drop}_sigma"] = detector.score(faulty).alarm[300:].any()
            rows.append(row)
    print(pd.DataFrame(rows).groupby("sensors").mean().round(3).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=["datasets", "baseline", "attacks", "sensors"])
    parser.add_argument("--datasets", nargs="+", choices=DATASETS, default=DATASETS)
    parser.add_argument("--halves", nargs="+", choices=HALVES, default=HALVES)
    arguments = parser.parse_args()
    if arguments.table == "attacks":
        print_attack_table()
    elif arguments.table == "sensors":
        print_sensor_count_table()
    else:
        print_dataset_table(arguments.datasets, arguments.halves, is_baseline=arguments.table == "baseline")


if __name__ == "__main__":
    main()
