_target_: benchmark.datasets.nasa.Smap
window: 100
stride: 1
gauss_window: 2000
kernel_sigma: 10
vus_buffer: 100
scaling: min_max
discrete: false
