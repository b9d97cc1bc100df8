_target_: benchmark.models.iforest.IsolationForest
window: ${dataset.window}
stride: ${dataset.stride}
n_estimators: 25
max_samples: 256
max_features: 0.8
centered: ${protocol.published_scoring}
_search_space_:
  n_estimators: choice(25, 50, 100, 200)
  max_features: interval(0.2, 1.0)
