# The evaluation of the TSB-AD leaderboard. docs/tsb-ad.md explains where it differs from the default.
shuffle: true  # shuffle the training windows in each epoch
stop_against: best  # early stopping compares with the best or the previous epoch's validation loss
restore_best: true  # keep the weights of the best epoch instead of the last
join_recordings: false  # concatenate separate recordings, so that windows cross their boundaries
constant_channels: shift  # shift a channel that is constant in training to 0, or divide it by its value
gaps: forward  # fill missing values forward, or interpolate them, which looks ahead
hold_out_validation: false  # exclude the last 25% of the training rows from every fit
score_warmup: false  # evaluate the placeholder errors of warm-up rows instead of providing context
gauss_s_floor: 0.01  # lower bound of gauss_s's standard deviation
gauss_d_floor: 1.0e-6  # lower bound of gauss_d's standard deviation
pad_gauss_window: false  # pad gauss_d's window with zeros if the training errors do not fill it
lone_error_as_is: false  # with one scored channel, scoring=error is that channel's error itself
top_k_drops_kth: false  # top_k does not flag the k-th highest score
friedman_blocks: datasets  # rank within datasets or within dataset_model_pairs
correct_for_selection: true  # correct p-values for choosing the best method as the reference
evaluate_whole_file: true  # evaluate the training prefix of a tsb_ad_m file too
published_scoring: true  # the TSB-AD baselines give their published score, which may look ahead
