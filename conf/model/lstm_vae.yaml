_target_: benchmark.models.lstm_vae.LstmVae
window: ${dataset.window}
stride: ${dataset.stride}
batch_size: 128
lr: 0.0095
max_epochs: 100
patience: 10
min_delta: 0
shuffle: ${protocol.shuffle}
stop_against: ${protocol.stop_against}
restore_best: ${protocol.restore_best}
hidden: 15
latent: 3
kl_weight: 0.28
l2_weight: 0.55
_search_space_:
  lr: tag(log, interval(1e-4, 1e-2))
  hidden: tag(log, int(interval(8, 64)))
  latent: tag(log, changes_loss, int(interval(2, 16)))
  kl_weight: tag(log, changes_loss, interval(0.01, 1))
