_target_: benchmark.models.gdn.Gdn
window: 5
stride: ${dataset.stride}
batch_size: 32
lr: 0.001
max_epochs: 30
patience: 15
min_delta: 0
shuffle: ${protocol.shuffle}
stop_against: ${protocol.stop_against}
restore_best: ${protocol.restore_best}
output: ${if:${protocol.published_scoring},score,errors}
hidden: 64
neighbours: 5
dropout: 0.2
_search_space_:
  lr: tag(log, interval(1e-5, 3e-3))
  batch_size: choice(32, 64, 128, 256)
  neighbours: int(interval(2, 30))
