_target_: benchmark.thresholds.label_free.ValidationMax
watch_limits: false
