_target_: benchmark.thresholds.label_free.Auto
false_alarm_rate: 0.001
level: 0.0
headroom: 2.0
watch_limits: true
