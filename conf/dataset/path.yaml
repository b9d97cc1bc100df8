# A window of null comes from the autocorrelation, and the stride is half of it. A fold of null is all three.
_target_: benchmark.datasets.path.PublishedPath
window: null
stride: null
gauss_window: 2000
kernel_sigma: 10
context_rows: 0
vus_buffer: 100
scaling: z_score
discrete: true
version: unsupervised
fold: null
