_target_: benchmark.models.baselines.RawSignal
