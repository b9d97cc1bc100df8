"""The base class of all datasets."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from benchmark.core.entity import Entity
from benchmark.core.ground_truth import GroundTruth
from benchmark.core.settings import Validated, VusBuffer

type Scaling = Literal["min_max", "z_score"]
type Downloads = dict[str, tuple[str, str | None]]  # relative path -> (URL, SHA-256 or None)


class DatasetStatistics(NamedTuple):
    """Counts that identify a release of a dataset. Rows and events are summed over entities."""

    entities: int
    channels: int  # of the first entity
    training_rows: int
    test_rows: int
    anomalous_rows: int
    events: int

    @classmethod
    def from_entities(cls, entities: list[Entity]) -> "DatasetStatistics":
        truths = [GroundTruth.from_entity(entity) for entity in entities]
        return cls(
            len(entities),
            len(entities[0].channels),
            sum(entity.train.rows for entity in entities),
            sum(entity.test.rows for entity in entities),
            sum(truth.anomalous_row_count for truth in truths),
            sum(len(truth.events[0]) for truth in truths),
        )

    def describe_differences(self, expected: "DatasetStatistics") -> list[str]:
        """Return one message for each count that differs from `expected`."""
        if self.entities < expected.entities:
            return [f"only {self.entities} of its {expected.entities} entities are present"]
        return [
            f"{count:,} {name.replace('_', ' ')}, expected {expected_count:,}"
            for name, count, expected_count in zip(self._fields, self, expected)
            if count != expected_count
        ]


@dataclass(frozen=True, kw_only=True)
class Dataset(Validated, ABC):
    """Base class of datasets. A subclass is a frozen dataclass that implements `read_entities`.

    The fields below are defaults for later stages. A field that is None is filled in by `infer_settings`.

    Attributes:
        directory_name: The dataset's directory under `data_dir`. If empty, `root` is `data_dir` itself.
        origin: A sentence that says where to obtain the files, shown when one is missing.
        simulated: Whether the data is simulated. Reports label it as such.
        window: Default window length of models, in rows.
        stride: Default distance between training windows, in rows.
        gauss_window: Default length of the rolling window of the `gauss_d` scoring functions, in rows.
        kernel_sigma: Default standard deviation of the smoothing kernel of `gauss_d_k`, in rows.
        context_rows: Number of leading rows of each test sequence that models read but that are not evaluated.
        vus_buffer: Largest buffer of the VUS metrics, in rows, unless an entity sets its `vus_buffer`.
        scaling: Method of the scaler that is fitted to the training rows.
        discrete: Whether the test data consists of many short sequences, each also evaluated as a whole.
    """

    directory_name: ClassVar[str] = ""
    origin: ClassVar[str] = ""
    simulated: ClassVar[bool] = False
    window: PositiveInt | None = 100
    stride: PositiveInt | None = 1
    gauss_window: PositiveInt | None = 2000
    kernel_sigma: NonNegativeFloat | None = 1
    context_rows: NonNegativeInt | None = 100
    vus_buffer: VusBuffer = 100
    scaling: Scaling = "min_max"
    discrete: bool = False

    def list_files(self, root: Path) -> list[Path]:
        """Return the paths of all files that `read_entities` opens, whether or not they exist.

        Its result is cached until one of these files, a setting or the class's source changes. A dataset that lists
        no file is read again on every use, unless it is `simulated`.

        Args:
            root: `data_dir / directory_name`.
        """
        return []

    @abstractmethod
    def read_entities(self, root: Path) -> list[Entity]:
        """Return the entities, with unique names and unscaled values. A missing value is NaN.

        Args:
            root: `data_dir / directory_name`.
        """

    def list_downloads(self) -> Downloads:
        """Return the URL and the SHA-256 (None if unknown) of each public file, by its path relative to `root`."""
        return {}

    @property
    def expected_statistics(self) -> DatasetStatistics | None:
        """The counts of the published dataset, if known."""
        return None

    def describe_differences(self, entities: list[Entity]) -> list[str]:
        """Return one message for each way in which `entities` differ from the published dataset."""
        if expected := self.expected_statistics:
            return DatasetStatistics.from_entities(entities).describe_differences(expected)
        return []

    def infer_settings(self, entities: list[Entity]) -> dict[str, Any]:
        """Return values, derived from the training rows of `entities`, for the fields that are None."""
        return {}

    def get_parse_settings(self) -> dict[str, Any]:
        """Return the fields on which `read_entities` may depend. Shipped datasets use none of `Dataset`'s own."""
        is_shipped = type(self).__module__.startswith("benchmark.")
        excluded_names = {setting.name for setting in fields(Dataset)} if is_shipped else set()
        return {item.name: getattr(self, item.name) for item in fields(self) if item.name not in excluded_names}


def find_file(root: Path, *names: str) -> Path:
    """Return the first of `names` that exists at any depth under `root`, ignoring case, or else `root / names[0]`."""
    paths = {path.name.lower(): path for path in sorted(root.rglob("*"), reverse=True) if path.is_file()}
    return next((paths[name.lower()] for name in names if name.lower() in paths), root / names[0])
