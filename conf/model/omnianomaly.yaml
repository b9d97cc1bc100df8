# Correia et al. set it up for discrete sequences, and Garg et al. for the rest.
_target_: benchmark.models.omnianomaly.OmniAnomaly
window: ${dataset.window}
stride: ${dataset.stride}
batch_size: ${if:${dataset.discrete},1024,50}
lr: 0.001
max_epochs: ${if:${dataset.discrete},10000,20}
patience: 250
min_delta: 0
shuffle: true
stop_against: best
restore_best: true
reverse: ${if:${dataset.discrete},mean,last}
scoring_stride: 1
hidden: 500
latent: 3
flows: 20
_search_space_:
  lr: tag(log, interval(1e-4, 1e-2))
  hidden: tag(log, int(interval(32, 500)))
  latent: tag(log, changes_loss, int(interval(2, 16)))
