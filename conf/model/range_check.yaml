_target_: benchmark.models.range_check.RangeCheck
