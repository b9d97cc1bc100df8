_target_: benchmark.models.ocsvm.OneClassSvm
window: ${dataset.window}
stride: ${dataset.stride}
nu: 0.48899
variance: 0.9
_search_space_:
  nu: interval(0.01, 0.6)
  variance: interval(0.5, 0.99)
