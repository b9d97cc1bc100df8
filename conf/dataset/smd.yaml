_target_: benchmark.datasets.smd.Smd
window: 100
stride: 1
gauss_window: 25000
kernel_sigma: 1
vus_buffer: 100
scaling: min_max
discrete: false
