_target_: benchmark.thresholds.label_free.OwnDecision
watch_limits: false
