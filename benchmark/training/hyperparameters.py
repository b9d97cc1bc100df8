"""Annotated types for hyperparameters that several models share."""

from typing import Annotated, Literal

from pydantic import Field

type ErrorsOrScore = Literal["errors", "score"]  # per-channel errors for any scoring function, or the published score
type NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
type DropoutRate = Annotated[float, Field(ge=0, le=0.99)]
type Ridge = Annotated[float, Field(ge=1e-12, allow_inf_nan=False)]
type ExplainedVariance = Annotated[float, Field(gt=0, lt=1)]
