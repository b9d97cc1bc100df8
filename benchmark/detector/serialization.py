"""A detector's directory: settings as JSON, arrays as safetensors, and the files that make it an MLflow model."""

import inspect
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, NonNegativeInt, ValidationError
from scipy.special import logit

from benchmark.core.exceptions import InputError
from benchmark.core.settings import describe_validation_error
from benchmark.detector.mlflow_model import MLFLOW_FILE_NAMES, build_mlflow_files, is_generated
from benchmark.detector.source import DataSource
from benchmark.models.base import Model
from benchmark.pipeline.components import import_target
from benchmark.pipeline.pipeline import AlarmStage, Pipeline
from benchmark.preprocessing.preprocessor import Scaler
from benchmark.scoring.base import Scoring
from benchmark.storage.arrays import Arrays, add_prefix, map_arrays, save_arrays, select_prefix
from benchmark.storage.catalog import list_shipped_targets
from benchmark.storage.fingerprint import compute_digest
from benchmark.storage.ownership import Content, OutputDirectory
from benchmark.thresholds.base import Threshold, ThresholdResult
from benchmark.thresholds.label_free import Fixed
from benchmark.thresholds.limits import Limits

FORMAT = 3
SETTINGS_NAME = "detector.json"


class ComponentRecord(BaseModel, extra="forbid"):
    kind: str  # the class's name
    shipped: bool
    settings: dict[str, Any]


class PipelineRecord(BaseModel, extra="forbid"):
    """One entity's settings. Its arrays have the prefix of its index."""

    name: str
    channels: tuple[str, ...]
    scored: tuple[NonNegativeInt, ...]
    model: ComponentRecord
    scoring: ComponentRecord
    threshold: float
    adaptive_threshold: ComponentRecord | None = None
    context_rows: NonNegativeInt | None = None  # None is the model's warm-up
    source: DataSource


class DetectorRecord(BaseModel, extra="forbid"):
    format: int = FORMAT
    pipelines: list[PipelineRecord]
    notes: list[str]
    arrays: str  # their digest


def require_replaceable(directory: Path, overwrite: bool) -> None:
    """Raise InputError unless a detector can be saved in `directory` without replacing a file of the user's."""
    OutputDirectory(directory, _find_detector_files).require_replaceable([SETTINGS_NAME, *MLFLOW_FILE_NAMES])
    if (directory / SETTINGS_NAME).exists() and not overwrite:
        raise InputError(f"{directory} already holds a detector; choose another directory, or set overwrite to true")


def save_detector(
    directory: Path,
    pipelines: Mapping[str, Pipeline],
    sources: Mapping[str, DataSource],
    notes: Sequence[str],
    overwrite: bool,
) -> None:
    """The settings are written last and name the arrays' file, so an interrupted save keeps the old detector."""
    require_replaceable(directory, overwrite)
    arrays: Arrays = {}
    for index, pipeline in enumerate(pipelines.values()):
        arrays |= add_prefix(str(index), _collect_arrays(pipeline))
    records = [_describe_pipeline(name, pipeline, sources[name]) for name, pipeline in pipelines.items()]
    text = json.dumps(
        DetectorRecord(pipelines=records, notes=list(notes), arrays=compute_digest(arrays)).model_dump(), indent=1
    )
    contents: dict[str, Content] = {
        _get_arrays_name(json.loads(text)): lambda path: save_arrays(path, arrays, {}),
        **build_mlflow_files(),
        SETTINGS_NAME: text.encode(),
    }
    OutputDirectory(directory, _find_detector_files).write_files(contents)


def load_detector(
    directory: Path, classes: Sequence[type]
) -> tuple[dict[str, Pipeline], dict[str, DataSource], list[str]]:
    """Return the arguments that `save_detector` was given."""
    if not (directory / SETTINGS_NAME).is_file():
        raise InputError(f"{directory} holds no saved detector: it has no {SETTINGS_NAME}")
    try:
        settings = json.loads((directory / SETTINGS_NAME).read_bytes())
        if settings["format"] not in range(1, FORMAT + 1):
            raise InputError(
                f"it has format {settings['format']}, and this version reads up to {FORMAT}; upgrade the package"
            )
        if not (path := directory / _get_arrays_name(settings)).is_file():
            raise ValueError(f"{SETTINGS_NAME} was changed, or {path.name} is missing")
        arrays = map_arrays(path)[0]
        if settings["format"] < 3:
            settings, arrays = _migrate_single_pipeline(settings, arrays)
        record = DetectorRecord.model_validate(settings)
        pipelines = {
            entry.name: _build_pipeline(entry, select_prefix(str(index), arrays), classes)
            for index, entry in enumerate(record.pipelines)
        }
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RuntimeError) as error:
        cause = describe_validation_error(error) if isinstance(error, ValidationError) else error
        raise InputError(f"the detector in {directory} is damaged: {cause}") from error
    return pipelines, {entry.name: entry.source for entry in record.pipelines}, record.notes


def compute_fit_digest(pipelines: Mapping[str, Pipeline]) -> str:
    """Return a digest of what was fitted. It leaves out the scalers' offsets, which acknowledging a level changes."""
    return compute_digest(
        [
            (
                name,
                _describe_component(pipeline.alarm_stage.scoring).model_dump(),
                _collect_arrays(pipeline) | {"scaler/offset": 0},
            )
            for name, pipeline in pipelines.items()
        ]
    )


def _migrate_single_pipeline(settings: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Formats 1 and 2 hold one pipeline at the top level. In format 1, OCAN's threshold is a probability."""
    pipeline = {key: settings[key] for key in ("channels", "scored", "model", "scoring", "threshold")}
    step_s = 1 / settings["rate_hz"] if settings["rate_hz"] else None
    table = {"channels": settings["channels"], "step_s": step_s, "resample": settings["resample"]}
    pipeline |= {"name": "data", "source": {"table": table}}
    if settings["format"] == 1 and pipeline["model"]["shipped"] and pipeline["model"]["kind"] == "Ocan":
        pipeline["threshold"] = float(logit(min(max(pipeline["threshold"], 0), 1)))
    renamed = {"limits/middle": "limits/center", "limits/reach": "limits/half_width"}
    arrays = {f"0/{renamed.get(name, name)}": array for name, array in arrays.items()}
    return {"pipelines": [pipeline], "notes": settings["notes"], "arrays": settings["arrays"]}, arrays


def _collect_arrays(pipeline: Pipeline) -> Arrays:
    stage = pipeline.alarm_stage
    groups = {
        "model": pipeline.model.state(),
        "scaler": vars(pipeline.scaler),
        "scoring": {name: array for name, array in stage.statistics.items() if not name.startswith("_")},
        "threshold": stage.calibration.state,
        "limits": vars(stage.calibration.limits) if stage.calibration.limits else {},
        "context": {} if pipeline.training_tail is None else {"training_tail": pipeline.training_tail},
    }
    return {name: array for prefix, group in groups.items() for name, array in add_prefix(prefix, group).items()}


def _describe_pipeline(name: str, pipeline: Pipeline, source: DataSource) -> PipelineRecord:
    stage = pipeline.alarm_stage
    return PipelineRecord(
        name=name,
        channels=pipeline.channels,
        scored=stage.scored,
        model=_describe_component(pipeline.model),
        scoring=_describe_component(stage.scoring),
        threshold=stage.calibration.value,
        adaptive_threshold=_describe_component(stage.threshold) if stage.calibration.state else None,
        context_rows=pipeline.context_rows,
        source=source,
    )


def _build_pipeline(record: PipelineRecord, arrays: Arrays, classes: Sequence[type]) -> Pipeline:
    model, scoring = _build_component(record.model, Model, classes), _build_component(record.scoring, Scoring, classes)
    model.load_state(select_prefix("model", arrays))
    adaptive = record.adaptive_threshold
    threshold = _build_component(adaptive, Threshold, classes) if adaptive else Fixed(record.threshold)
    limits = Limits(**limit_arrays) if (limit_arrays := select_prefix("limits", arrays)) else None
    calibration = ThresholdResult(record.threshold, limits=limits, state=select_prefix("threshold", arrays))
    return Pipeline(
        channels=record.channels,
        scaler=Scaler(**select_prefix("scaler", arrays)),
        model=model,
        alarm_stage=AlarmStage(record.scored, scoring, select_prefix("scoring", arrays), threshold, calibration),
        context_rows=model.warmup if record.context_rows is None else record.context_rows,
        training_tail=arrays.get("context/training_tail"),
    )


def _describe_component(component: Any) -> ComponentRecord:
    name = type(component).__name__
    try:
        settings = {key: getattr(component, key) for key in inspect.signature(type(component)).parameters}
        settings = json.loads(json.dumps(settings))
    except (AttributeError, TypeError) as error:
        raise InputError(f"{name} cannot be saved: its arguments must be plain attributes ({error})") from error
    is_shipped = f"{type(component).__module__}.{name}" in list_shipped_targets()
    return ComponentRecord(kind=name, shipped=is_shipped, settings=settings)


def _build_component(record: ComponentRecord, base: type, classes: Sequence[type]) -> Any:
    """The record only selects among the shipped classes and the caller's `classes`."""
    shipped = (import_target(target) for target in list_shipped_targets() if target.endswith(f".{record.kind}"))
    for candidate in shipped if record.shipped else classes:
        if candidate.__name__ == record.kind and issubclass(candidate, base):
            return candidate(**record.settings)
    advice = "pass it in `classes` (classes=module.Class on the command line)"
    raise InputError(f"this detector needs the class {record.kind}: {advice}")


def _get_arrays_name(settings: Any) -> str:
    return f"arrays-{compute_digest(settings)}.safetensors"


def _find_detector_files(directory: Path) -> Iterator[str]:
    """Identify a detector that has no manifest, as those of 0.2.0, by the digest that names its arrays."""
    with suppress(OSError, ValueError):
        arrays_name = _get_arrays_name(json.loads((directory / SETTINGS_NAME).read_bytes()))
        if (directory / arrays_name).is_file():
            yield from (SETTINGS_NAME, arrays_name)
            yield from (name for name in MLFLOW_FILE_NAMES if is_generated(directory / name))
