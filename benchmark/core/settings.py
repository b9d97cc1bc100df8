"""Validation of settings against their type annotations, and defaults that follow the dataset."""

from dataclasses import fields, replace
from functools import cache
from inspect import get_annotations
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from benchmark.core.exceptions import InputError

type Fraction = Annotated[float, Field(ge=0, le=1)]
type VusBuffer = Annotated[int, Field(ge=0, le=10_000)]


class DatasetDefault(int):
    """A default that gives way to the dataset's setting `key`, as `${dataset.<key>}` does in a config file."""

    key: str

    def with_key(self, key: str) -> Self:
        self.key = key
        return self


DATASET_WINDOW = DatasetDefault(100).with_key("window")
DATASET_STRIDE = DatasetDefault(1).with_key("stride")
DATASET_GAUSS_WINDOW = DatasetDefault(2000).with_key("gauss_window")
DATASET_KERNEL_SIGMA = DatasetDefault(1).with_key("kernel_sigma")


class Validated:
    """Base of dataclasses whose fields are validated by pydantic on construction. Raises InputError.

    Only annotations that this package declares are enforced, so a subclass elsewhere can annotate its fields freely.
    """

    def __post_init__(self) -> None:
        annotations = _get_package_annotations(type(self).__mro__)
        for field in fields(self):  # type: ignore[arg-type]
            value = getattr(self, field.name, field.default)
            if field.name in annotations and value is not field.default:
                object.__setattr__(self, field.name, validate_value(field.name, value, annotations[field.name]))


def validate_value(name: str, value: Any, annotation: Any) -> Any:
    """Return `value` converted to the type `annotation`, or raise InputError that names the setting `name`."""
    try:
        return _get_adapter(annotation).validate_python(value)
    except ValidationError as error:
        raise InputError(f"{name}={value!r} is invalid: {describe_validation_error(error, False)}") from error


def describe_validation_error(error: ValidationError, with_location: bool = True) -> str:
    """Return the first three of pydantic's messages on one line."""
    messages = (
        (f"{'.'.join(map(str, item['loc']))}: " if with_location and item["loc"] else "")
        + item["msg"].removeprefix("Value error, ")
        for item in error.errors()[:3]
    )
    return "; ".join(dict.fromkeys(messages))


def apply_dataset_defaults[Component](component: Component, dataset: Any) -> Component:
    """Return the dataclass `component` with each `DatasetDefault` replaced by the setting of `dataset`."""
    changes = {
        name: getattr(dataset, value.key) or int(value)
        for name, value in getattr(component, "__dict__", {}).items()
        if isinstance(value, DatasetDefault)
    }
    return replace(component, **changes) if changes else component  # type: ignore[type-var]


@cache
def _get_package_annotations(mro: tuple[type, ...]) -> dict[str, Any]:
    bases = [base for base in reversed(mro) if base.__module__.startswith("benchmark.")]
    return {name: annotation for base in bases for name, annotation in get_annotations(base).items()}


@cache
def _get_adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True))
