# The multivariate files of the TSB-AD leaderboard. docs/tsb-ad.md explains each setting.
_target_: benchmark.datasets.tsb_ad.TsbAdM
window: 100
stride: 1
gauss_window: 2000
kernel_sigma: 1
context_rows: 0
vus_buffer: 100
scaling: z_score
discrete: false
split: graded  # or tuning, all
whole_file: ${protocol.evaluate_whole_file}
period_as_vus_buffer: true
