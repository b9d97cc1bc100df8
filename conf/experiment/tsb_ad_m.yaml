# @package _global_
# The TSB-AD-M leaderboard, on the files that are in data_dir. model=... replaces the list of models.
defaults:
  - override /protocol: tsb_ad

metric: vus_pr
hydra:
  sweeper:
    params:
      dataset: tsb_ad_m
      model: dual_ref_knn,iforest,lof,cnn,usad,tranad,gdn,timesnet,anomaly_transformer,paano,stream_vae
      scoring: error,own
      threshold: top_k
