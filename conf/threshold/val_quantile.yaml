_target_: benchmark.thresholds.label_free.ValidationQuantile
false_alarm_rate: 0.001
watch_limits: false
