_target_: benchmark.models.paano.PaAno
window: 96
stride: ${dataset.stride}
batch_size: 512
lr: 0.0001
max_epochs: 200
restore_best: true
reverse: ${if:${protocol.published_scoring},mean,last}
scoring_stride: 1
latent: 64
margin: 0.5
triplet_weight: 1.0
_search_space_:
  lr: tag(log, interval(1e-5, 3e-3))
  batch_size: choice(32, 64, 128, 256)
  margin: tag(changes_loss, interval(0.1, 0.5))
