_target_: benchmark.thresholds.extreme_value.Pot
false_alarm_rate: 0.001
initial_quantile: 0.98
watch_limits: false
