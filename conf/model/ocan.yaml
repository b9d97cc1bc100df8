_target_: benchmark.models.ocan.Ocan
stride: 1
batch_size: 128
lr: 0.0001
max_epochs: 100
shuffle: true
_search_space_:
  lr: tag(log, interval(1e-5, 3e-3))
  batch_size: choice(32, 64, 128, 256)
