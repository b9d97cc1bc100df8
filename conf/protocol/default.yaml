# The recommended evaluation. docs/protocols.md explains each setting.
shuffle: true
stop_against: best
restore_best: true
join_recordings: false
constant_channels: shift
gaps: forward
hold_out_validation: true
score_warmup: false
gauss_s_floor: 0.01
gauss_d_floor: 1.0e-6
pad_gauss_window: false
lone_error_as_is: false
top_k_drops_kth: false
friedman_blocks: datasets
correct_for_selection: true
evaluate_whole_file: false
