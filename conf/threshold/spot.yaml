_target_: benchmark.thresholds.extreme_value.Spot
false_alarm_rate: 0.001
initial_quantile: 0.98
refit_interval: 25
max_peaks: 2000
watch_limits: false
