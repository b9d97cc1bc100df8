_target_: benchmark.models.anomaly_transformer.AnomalyTransformer
window: 100
stride: ${dataset.stride}
batch_size: 256
lr: 0.0001
max_epochs: 10
patience: 3
min_delta: 0
shuffle: ${protocol.shuffle}
stop_against: ${protocol.stop_against}
restore_best: ${protocol.restore_best}
output: ${if:${protocol.published_scoring},score,errors}
reverse: ${if:${protocol.published_scoring},mean,last}
scoring_stride: ${if:${protocol.published_scoring},${.window},1}
hidden: 512
heads: 8
layers: 3
discrepancy_weight: 3.0
temperature: 50.0
_search_space_:
  lr: tag(log, interval(1e-5, 3e-3))
  batch_size: choice(32, 64, 128, 256)
  hidden: choice(64, 128, 256, 512)
