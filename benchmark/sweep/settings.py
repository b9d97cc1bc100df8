"""The top-level keys of conf/config.yaml, validated."""

from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal, Self

from omegaconf import DictConfig, OmegaConf
from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, StrictBool

from benchmark.core.settings import Validated


def _convert_patterns(value: Any) -> Any:
    """Accept a single pattern, and names that Hydra parsed as numbers."""
    return None if value is None else [str(item) for item in (value if isinstance(value, list) else [value])]


type Patterns = Annotated[list[str] | None, BeforeValidator(_convert_patterns)]
type DirectoryName = Annotated[str, Field(coerce_numbers_to_str=True)]


@dataclass(frozen=True)
class SweepSettings(Validated):
    """The keys that have one value in a sweep. conf/config.yaml explains each."""

    entities: Patterns
    exclude_entities: Patterns
    data_dir: DirectoryName
    results_dir: DirectoryName
    cache_dir: DirectoryName
    cache_gb: NonNegativeFloat
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]
    num_workers: NonNegativeInt | None
    fit_timeout_s: PositiveFloat | None
    fit_memory_gb: PositiveFloat | None
    slurm_array_size: PositiveInt
    metric: str
    best_by_validation: StrictBool
    baselines: Literal["published"] | None
    recommend: StrictBool
    report: StrictBool
    dry_run: StrictBool
    skip_missing: StrictBool
    only: dict[str, list[str]]

    @classmethod
    def from_config(cls, config: DictConfig, axes: dict[str, list[Any]]) -> Self:
        """A value in `hydra.sweeper.params` is among `axes`, but not in `config`."""
        names = [field.name for field in fields(cls)]
        merged: Any = OmegaConf.merge(config, {name: axes[name][0] for name in names if name in axes})
        values: dict[str, Any] = {
            name: OmegaConf.to_object(merged[name]) if OmegaConf.is_config(merged[name]) else merged[name]
            for name in names
        }
        return cls(**values)
