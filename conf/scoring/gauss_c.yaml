_target_: benchmark.scoring.cumulative.CumulativeGaussian
floor: 0.001
sigma: ${dataset.kernel_sigma}
