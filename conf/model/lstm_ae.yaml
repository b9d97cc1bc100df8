_target_: benchmark.models.lstm_ae.LstmAe
window: ${dataset.window}
stride: ${dataset.stride}
batch_size: 64
lr: 0.001
max_epochs: 100
patience: 10
min_delta: 0
shuffle: ${protocol.shuffle}
stop_against: ${protocol.stop_against}
restore_best: ${protocol.restore_best}
variance: 0.9
_search_space_:
  lr: tag(log, interval(1e-4, 1e-2))
  batch_size: choice(32, 64, 128, 256)
  variance: interval(0.7, 0.99)
