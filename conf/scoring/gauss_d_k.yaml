_target_: benchmark.scoring.functions.DynamicGaussian
window: ${dataset.gauss_window}
floor: ${protocol.gauss_d_floor}
padded: ${protocol.pad_gauss_window}
sigma: ${dataset.kernel_sigma}
