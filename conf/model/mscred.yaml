_target_: benchmark.models.mscred.Mscred
window: ${dataset.window}
stride: ${dataset.stride}
batch_size: 128
lr: 0.0001
max_epochs: 100
patience: 10
min_delta: 0
shuffle: ${protocol.shuffle}
stop_against: ${protocol.stop_against}
restore_best: ${protocol.restore_best}
width: 32
max_channels: 100
_search_space_:
  lr: tag(log, interval(1e-5, 3e-3))
  batch_size: choice(32, 64, 128, 256)
