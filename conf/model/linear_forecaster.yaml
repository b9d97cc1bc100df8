_target_: benchmark.models.linear_forecaster.LinearForecaster
window: ${dataset.window}
horizons: [0.1]
ridge: 0.0001
_search_space_:
  ridge: tag(log, interval(1e-6, 1))
