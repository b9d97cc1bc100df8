_target_: benchmark.models.tevae.TeVae
window: ${dataset.window}
stride: ${dataset.stride}
batch_size: 1024
lr: 0.001
max_epochs: 10000
patience: 250
min_delta: 0
shuffle: true
stop_against: best
restore_best: true
reverse: mean
scoring_stride: 1
hidden: 0
_search_space_:
  lr: tag(log, interval(1e-4, 1e-2))
  batch_size: choice(128, 256, 512, 1024)
