"""The loader behind `mlflow.pyfunc.load_model(directory)`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmark.detector.detector import Detector


@dataclass(frozen=True)
class Predictor:
    detector: Detector

    def predict(self, rows: pd.DataFrame, params: dict | None = None) -> pd.DataFrame:
        """Score `rows` as one sequence. `scored` is False on rows that have no score, or no value at all."""
        readings = self.detector.score(rows, entity := (params or {}).get("entity"))
        pipeline = self.detector.pipelines[self.detector.resolve_entity(entity)]
        names = np.array(pipeline.channels)[list(pipeline.alarm_stage.scored)]
        is_below = readings.score <= pipeline.alarm_stage.calibration.value
        is_limit_flag = is_below & (readings.limit_ratios > 1).any(1)
        contributions = np.where(is_limit_flag[:, None], readings.limit_ratios, readings.channel_scores)
        columns = {
            "score": readings.score,
            "alarm": readings.alarm,
            "sensor": np.where(readings.alarm & contributions.any(1), names[contributions.argmax(1)], ""),
            "scored": (readings.score > -np.inf) & np.isfinite(readings.values).any(1),
        }
        return pd.DataFrame(columns, getattr(rows, "index", None))


def _load_pyfunc(directory: str) -> Predictor:
    return Predictor(Detector.load(directory))
