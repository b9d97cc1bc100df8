# @package _global_
# The detectors of Correia et al. on simulated PATH-like data, narrowed and shortened to fit two processor cores.
metric: sequence_f1
train:
  max_epochs: 25
hydra:
  sweeper:
    params:
      dataset: path_sim
      dataset.version: unsupervised,semi_supervised
      dataset.fold: 0
      dataset.cycles: 10
      dataset.longest_s: 240
      dataset.window: 64
      dataset.stride: 32
      model: tevae,omnianomaly,tcn_ae_thill,sisvae,lw_vae,tsadis,uae,pca,range_check,ensemble
      model.hidden: 32
      model.batch_size: 64
      model.scoring_stride: 8
      threshold: val_max,best_f,auto
