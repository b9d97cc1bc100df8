# The config of `benchmark tune`: every key of a sweep, and those below.
defaults:
  - config
  - _self_

tune:
  objective: injected_faults  # what selects the settings: injected_faults, validation_loss, or labels
  trials: 20  # the number of settings tried for each model, its defaults included
  parallel_trials: 4  # trials of one model that are sampled and run at a time
  prune: true  # stop unpromising trials after a fraction of the epochs or entities
  sampler_seed: 0  # the seed of Optuna's sampler; `seed` is that of the fits
  suffix: tuned  # the tuned config of model=uae is named uae_<suffix>
