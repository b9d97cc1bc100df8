_target_: benchmark.models.tcn_ae.TcnAe
window: ${dataset.window}
stride: ${dataset.stride}
batch_size: 128
lr: 0.00015
max_epochs: 100
patience: 10
min_delta: 0
shuffle: ${protocol.shuffle}
stop_against: ${protocol.stop_against}
restore_best: ${protocol.restore_best}
dropout: 0.42
_search_space_:
  lr: tag(log, interval(1e-4, 1e-2))
  batch_size: choice(32, 64, 128, 256)
  dropout: interval(0, 0.5)
