_target_: benchmark.models.timesnet.TimesNet
window: 96
stride: ${dataset.stride}
batch_size: 128
lr: 0.0001
max_epochs: 10
patience: 3
min_delta: 0.0001
shuffle: ${protocol.shuffle}
stop_against: ${protocol.stop_against}
restore_best: ${protocol.restore_best}
output: ${if:${protocol.published_scoring},score,errors}
reverse: ${if:${protocol.published_scoring},mean,last}
scoring_stride: 1
hidden: 8
feedforward: 16
blocks: 1
frequencies: 3
dropout: 0.1
_search_space_:
  lr: tag(log, interval(1e-5, 3e-3))
  batch_size: choice(32, 64, 128, 256)
  hidden: choice(8, 16, 32, 64)
