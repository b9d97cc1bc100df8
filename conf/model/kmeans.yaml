_target_: benchmark.models.kmeans.WindowKMeans
window: 30
clusters: 20
_search_space_:
  window: tag(log, int(interval(4, 100)))
  clusters: tag(log, int(interval(4, 100)))
