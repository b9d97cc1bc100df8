_target_: benchmark.thresholds.labelled.BestF
