_target_: benchmark.thresholds.npt.NonParametric
span: 105
buffer: 100
min_drop: 0.13
