_target_: benchmark.models.dual_ref_knn.DualRefKnn
window_sizes: [16, 32, 64, 128, 256, 512]
n_neighbors: 3
max_references: 10000
output: score  # or errors, for use with any scoring function
_search_space_:
  n_neighbors: int(interval(1, 10))
