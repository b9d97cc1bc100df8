_target_: benchmark.models.tsadis.Tsadis
window: ${dataset.window}
