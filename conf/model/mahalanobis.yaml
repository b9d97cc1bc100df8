_target_: benchmark.models.covariance.Mahalanobis
ridge: 0.001
_search_space_:
  ridge: tag(log, interval(1e-6, 1e-1))
