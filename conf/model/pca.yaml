_target_: benchmark.models.pca.Pca
variance: 0.9
_search_space_:
  variance: interval(0.5, 0.99)
