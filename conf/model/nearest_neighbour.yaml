_target_: benchmark.models.nearest_neighbour.NearestNeighbour
window: 30
memory: 2048
_search_space_:
  window: tag(log, int(interval(2, 100)))
