_target_: benchmark.models.usad.Usad
window: 12
stride: ${dataset.stride}
batch_size: 128
lr: 0.001
max_epochs: 100
patience: 10
min_delta: 0
shuffle: ${protocol.shuffle}
stop_against: ${protocol.stop_against}
restore_best: ${protocol.restore_best}
output: ${if:${protocol.published_scoring},score,errors}
reverse: ${if:${protocol.published_scoring},center,last}
scoring_stride: 1
latent: 1200
_search_space_:
  lr: tag(log, interval(1e-5, 3e-3))
  batch_size: choice(32, 64, 128, 256)
  latent: tag(log, int(interval(8, 1200)))
