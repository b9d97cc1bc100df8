# @package _global_
# Tables 5 and 6 of Correia et al. 2024. Table 6 has TeVAE alone; here all six detectors get both versions.
metric: sequence_f1
hydra:
  sweeper:
    params:
      dataset: path
      dataset.version: unsupervised,semi_supervised
      model: omnianomaly,tcn_ae_thill,sisvae,lw_vae,tsadis,tevae
      threshold: val_max,best_f
      seed: range(1,6)
