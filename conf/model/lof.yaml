_target_: benchmark.models.lof.LocalOutlierFactor
window: 1
stride: ${dataset.stride}
n_neighbors: 50
_search_space_:
  window: tag(log, int(interval(1, 32)))
  n_neighbors: tag(log, int(interval(1, 100)))
