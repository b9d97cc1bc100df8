"""What one run consists of. Every default that depends on the model or the dataset is chosen here."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from pydantic import NonNegativeInt

from benchmark.core.exceptions import InputError
from benchmark.core.settings import apply_dataset_defaults, validate_value
from benchmark.datasets.base import Dataset
from benchmark.datasets.loading import DatasetSummary
from benchmark.metrics.base import Metric
from benchmark.models.base import Model
from benchmark.pipeline.components import Settings, build_component, build_option, get_code_versions, load_option
from benchmark.pipeline.fitting import Fitter
from benchmark.preprocessing.preprocessor import Preprocessor
from benchmark.scoring.base import Scoring
from benchmark.scoring.functions import Own
from benchmark.storage.cache import Cache
from benchmark.storage.versions import reduce_settings
from benchmark.thresholds.base import Threshold


@dataclass(frozen=True)
class RunSpec:
    """All that determines a pipeline and its metrics, apart from the data. `model` is never fitted itself."""

    model: Model
    scoring: Scoring
    threshold: Threshold
    preprocessor: Preprocessor
    seed: int = 0
    score_warmup: bool = False  # evaluate the placeholder errors of warm-up rows, as Garg et al. do
    vus_buffer: int = 100
    device: str = "auto"
    user_metrics: Mapping[str, Metric] = field(default_factory=dict)
    model_identity: Any = None  # tells this model's fits from others in a cache

    def __post_init__(self) -> None:
        for name, base in ("model", Model), ("scoring", Scoring), ("threshold", Threshold):
            _require_instance(name, getattr(self, name), base)
        if reason := get_incompatibility(self.model.output, self.scoring, self.threshold):
            raise InputError(reason)

    @classmethod
    def from_settings(cls, settings: Mapping[str, Settings], seed: int = 0, **options: Any) -> "RunSpec":
        """Build from the resolved settings of the five config groups. `options` are further fields."""
        model, scoring, threshold = (build_component(settings[group]) for group in ("model", "scoring", "threshold"))
        options |= _get_evaluation_fields(build_component(settings["dataset"]), settings["protocol"])
        identity = reduce_settings(settings["model"]), get_code_versions(settings["model"])
        return cls(model, scoring, threshold, seed=seed, model_identity=identity, **options)

    @classmethod
    def from_components(
        cls,
        dataset: Dataset,
        model: Model | str,
        scoring: Scoring | str | None = None,
        threshold: Threshold | str | None = None,
        seed: int = 0,
        device: str | None = None,
        is_deployed: bool = False,
        **options: Any,
    ) -> "RunSpec":
        """Build under the default protocol. Names and omitted settings resolve as they do on the command line."""

        def resolve_component(group: str, component: Any) -> Any:
            if isinstance(component, str):
                return build_option(group, component, dataset)
            return apply_dataset_defaults(component, dataset)

        device = device or getattr(model, "__dict__", {}).get("device", "auto")
        resolved_model = _require_instance("model", resolve_component("model", model), Model)
        return cls(
            resolved_model,
            resolve_component("scoring", scoring or get_default_scoring(resolved_model)),
            resolve_component("threshold", threshold or get_default_threshold(resolved_model, is_deployed)),
            seed=validate_value("seed", seed, NonNegativeInt),
            device=device,
            **_get_evaluation_fields(dataset, load_option("protocol", "default")),
            **options,
        )

    def create_model(self) -> Model:
        model = deepcopy(self.model)
        model.device = self.device
        return model

    def create_fitter(self, cache: Cache | None = None) -> Fitter:
        return Fitter(self.create_model, self.model_identity, cache, fill_warmup=not self.score_warmup)


def build_preprocessor(dataset: Dataset, protocol: Settings) -> Preprocessor:
    return Preprocessor(
        scaling=dataset.scaling,
        constant_channels=protocol["constant_channels"],
        gaps=protocol["gaps"],
        hold_out_validation=protocol["hold_out_validation"],
        context_rows=0 if protocol["score_warmup"] else dataset.context_rows or 0,
    )


def get_suggested_settings(dataset: Dataset, summary: DatasetSummary) -> Settings:
    """Return the values that the data suggests for those settings of `dataset` that are None."""
    return {key: value for key, value in summary.suggested.items() if getattr(dataset, key) is None}


def get_default_scoring(model: Model) -> str:
    """Return the name of the scoring function that `model` gets if none is given."""
    return (model.scoring or "gauss_d") if model.output == "errors" else "own"


def get_default_threshold(model: Model, is_deployed: bool = False) -> str:
    """Return the name of the threshold that `model` gets if none is given. A deployed one cannot use labels."""
    if model.output == "decision":
        return "own"
    return "auto" if is_deployed else "top_k"


def get_incompatibility(model_output: str, scoring: Scoring, threshold: Threshold) -> str | None:
    """Return why `scoring` and `threshold` cannot follow a model with this `output`, or None if they can."""
    if model_output == "errors" and isinstance(scoring, Own):
        return "scoring=own needs a model that computes a score, and this one has output='errors'"
    if model_output != "errors" and not isinstance(scoring, Own):
        return f"the model has output={model_output!r}, which needs scoring=own"
    return threshold.get_incompatibility(scoring, model_output)


def _get_evaluation_fields(dataset: Dataset, protocol: Settings) -> dict[str, Any]:
    preprocessor = build_preprocessor(dataset, protocol)
    return {"preprocessor": preprocessor, "score_warmup": protocol["score_warmup"], "vus_buffer": dataset.vus_buffer}


def _require_instance(name: str, component: Any, base: type) -> Any:
    if not isinstance(component, base):
        raise InputError(f"{name} must be an instance of benchmark.{base.__name__}, not {type(component).__name__}")
    return component
