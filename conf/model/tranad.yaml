_target_: benchmark.models.tranad.TranAd
window: 10
stride: ${dataset.stride}
batch_size: 128
lr: 0.001
max_epochs: 50
patience: 3
min_delta: 0.0001
shuffle: ${protocol.shuffle}
stop_against: ${protocol.stop_against}
restore_best: ${protocol.restore_best}
output: ${if:${protocol.published_scoring},score,errors}
dropout: 0.1
negative_slope: 1.0
_search_space_:
  lr: tag(log, interval(1e-5, 3e-3))
  batch_size: choice(32, 64, 128, 256)
  dropout: interval(0, 0.3)
