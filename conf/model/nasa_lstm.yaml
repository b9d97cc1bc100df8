_target_: benchmark.models.nasa_lstm.NasaLstm
window: ${dataset.window}
stride: ${dataset.stride}
batch_size: 64
lr: 0.001
max_epochs: 100
patience: 10
min_delta: 0.0003
shuffle: true
stop_against: best
restore_best: false
horizon: 10
dropout: 0.3
smoothing_span: 0
_search_space_:
  lr: tag(log, interval(1e-4, 1e-2))
  batch_size: choice(32, 64, 128, 256)
  dropout: interval(0, 0.5)
