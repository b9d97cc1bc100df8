_target_: benchmark.models.ensemble.Ensemble
window: ${dataset.window}
horizons: [0.0, 0.1]
neighbour_share: 0.3
scoring: adaptive_z
differences: true
_search_space_:
  neighbour_share: interval(0.1, 0.6)
