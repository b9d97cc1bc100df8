# @package _global_
# Fast detectors on your own files, each with its usual scoring function, ending in a recommendation.
recommend: true
train:
  max_epochs: 30
hydra:
  sweeper:
    params:
      dataset: files
      dataset.inject: true
      model: ensemble,uae,pca,linear_forecaster,nearest_neighbour,mahalanobis,range_check
      threshold: auto,top_k
