# @package _global_
# Small simulated datasets, so that it runs offline in well under a minute.
train:
  max_epochs: 60
hydra:
  sweeper:
    params:
      dataset: synthetic,path_sim_small
      dataset.faults: spike,drift,stuck,noise,cross_channel
      model: ensemble,uae,pca,raw_signal
      scoring: gauss_c,gauss_d
      threshold: top_k,auto
      seed: range(2)
