_target_: benchmark.models.dagmm.Dagmm
window: ${dataset.window}
stride: ${dataset.stride}
batch_size: 128
lr: 0.0001
max_epochs: 200
shuffle: true
components: 3
energy_weight: 0.1
variance_weight: 0.005
_search_space_:
  lr: tag(log, interval(1e-5, 3e-3))
  components: tag(changes_loss, int(interval(2, 8)))
  energy_weight: tag(log, changes_loss, interval(0.01, 1))
