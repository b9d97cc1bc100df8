_target_: benchmark.scoring.adaptive.AdaptiveZ
mean_window: 100
variance_window: 5000
max_inflation: 2.0
top_columns: 10
floor: 0.005
