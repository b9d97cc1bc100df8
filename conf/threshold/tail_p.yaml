_target_: benchmark.thresholds.label_free.TailP
level: 3.0
watch_limits: false
