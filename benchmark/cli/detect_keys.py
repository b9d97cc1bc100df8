"""The KEY=VALUE arguments of `benchmark detect`."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, NonNegativeFloat


class FitKeys(BaseModel):
    detector: Path = Field(description="the directory to save the detector in")
    false_alarms_per_week: NonNegativeFloat | None = Field(None, description="a target, which sets the threshold")
    watch_limits: bool | None = Field(None, description="false turns the static limits off")
    entity: str | None = Field(None, description="fit this entity alone; by default each entity gets a pipeline")
    overwrite: bool = Field(False, description="replace a saved detector")


class SavedDetectorKeys(BaseModel):
    detector: Path = Field(description="the directory of a saved detector")
    entity: str | None = Field(None, description="whose rows these are, if the detector has several and no column says")
    classes: str | None = Field(None, description="classes of your own that the detector uses, as module.Class,...")


class ApplyKeys(SavedDetectorKeys):
    input: str = Field("-", description="a file or a directory of files; - is standard input")
    format: Literal["csv", "jsonl"] = Field("csv", description="csv, or jsonl for one JSON object a line")
    gap: str | None = Field(None, description="the rows, or a duration such as 30min, without a flag that end an alarm")
    exclude: str | None = Field(None, description="intervals not to monitor: [[start,end],...], or a file of them")
    running: str | None = Field(None, description="monitor only the rows that meet a condition, such as 'Flow>10'")
    checkpoint: Path | None = Field(None, description="a directory for a stream's state, from which a restart resumes")
    plot: Path | None = Field(None, description="draw a file's scores, alarms and sensors to this png, svg or pdf")
    continues_training: bool | None = Field(
        None, description="whether the rows directly follow the training rows; by default their times tell"
    )


class AcknowledgeKeys(SavedDetectorKeys):
    input: str = Field(description="a file whose last rows show the new level")
    sensors: str = Field(description="the sensors whose new level is normal, with commas between")
