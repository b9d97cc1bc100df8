_target_: benchmark.models.baselines.Random
