_target_: benchmark.models.beatgan.BeatGan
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
code: 10
feature_weight: 0.01
_search_space_:
  lr: tag(log, interval(1e-5, 3e-3))
  code: tag(log, int(interval(5, 50)))
  feature_weight: tag(log, changes_loss, interval(0.001, 1))
