"""The options of a report. Those that a rebuild keeps are stored with it."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, NonNegativeInt, ValidationError

OPTIONS_NAME = "options.json"
STORED_OPTIONS = {"metric", "baselines", "best_by_validation", "reference", "timelines"}


def _split_list(value: Any) -> Any:
    """Accept the command line's `a,b` and `[a,b]`."""
    if not isinstance(value, str):
        return value
    items = value[1:-1] if value.startswith("[") and value.endswith("]") else value
    return [item.strip(" '\"") for item in items.split(",") if item]


TextList = Annotated[list[str], BeforeValidator(_split_list)]


class ReportOptions(BaseModel, frozen=True, coerce_numbers_to_str=True):
    metric: TextList = Field(default=["fc1"], min_length=1, description="the metrics to rank by and to export")
    baselines: Literal["published"] | None = Field(
        default=None, description="published adds the cells that ship with the package"
    )
    best_by_validation: bool = Field(
        default=False, description="rank only each model's setting with the lowest validation loss"
    )
    reference: str | None = Field(
        default=None,
        description="the method that differences are taken from, such as uae or uae,gauss_d; by default the best",
    )
    entities: TextList | None = Field(
        default=None, description="names or globs of the entities to keep, such as [C-1,M-*]"
    )
    exclude_entities: TextList | None = Field(default=None, description="names or globs of the entities to leave out")
    timelines: NonNegativeInt = Field(default=200, description="about how many timelines to compute for the page")

    def format_stored(self) -> str:
        return self.model_dump_json(include=STORED_OPTIONS, exclude_defaults=True)


def load_stored_options(report_directory: Path) -> dict[str, Any]:
    """Return the STORED_OPTIONS that the report in `report_directory` was built with, except those at their default."""
    try:
        options = ReportOptions.model_validate_json((report_directory / OPTIONS_NAME).read_bytes())
    except (OSError, ValidationError):
        return {}
    return options.model_dump(include=STORED_OPTIONS, exclude_defaults=True)
