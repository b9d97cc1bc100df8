"""What a detector remembers about the data that it was fitted on."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from benchmark.core.entity import Entity
from benchmark.core.timestamps import Timestamps, find_sequence_starts
from benchmark.detector.health import HealthLimits
from benchmark.readers.schema import TableSchema


class DataSource(BaseModel, frozen=True, extra="forbid"):
    table: TableSchema
    time_range: tuple[str, str] | None = None  # the first and last training time
    health: HealthLimits | None = None  # None in formats 1 and 2

    @classmethod
    def from_entity(cls, entity: Entity) -> "DataSource":
        step_s = 1 / entity.rate_hz if entity.rate_hz else None
        table = TableSchema.model_validate((entity.schema or {}) | {"channels": entity.channels, "step_s": step_s})
        return cls(table=table, time_range=entity.time_range, health=HealthLimits.fit(entity.train))

    def is_continued_by(self, times: Timestamps | None) -> bool:
        """Return whether the rows at `times` follow the training rows without a pause."""
        if not (times and self.time_range and self.table.step_s):
            return False
        junction = np.array([pd.Timestamp(self.time_range[1]).value // 1000, times.microseconds[0]])
        return bool(junction[1] > junction[0]) and not len(find_sequence_starts(junction, self.table.step_s))
