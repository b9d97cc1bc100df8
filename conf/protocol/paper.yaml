# The choices in the code of Garg et al. 2021 that affect their results.
shuffle: false  # shuffle the training windows in each epoch
stop_against: previous  # early stopping compares with the best or the previous epoch's validation loss
restore_best: false  # keep the weights of the best epoch instead of the last
join_recordings: true  # concatenate separate recordings, so that windows cross their boundaries
constant_channels: divide  # shift a channel that is constant in training to 0, or divide it by its value
gaps: interpolate  # fill missing values forward, or interpolate them, which looks ahead
hold_out_validation: false  # exclude the last 25% of the training rows from every fit
score_warmup: true  # evaluate the placeholder errors of warm-up rows instead of providing context
gauss_s_floor: 0.0  # lower bound of gauss_s's standard deviation
gauss_d_floor: 0.0  # lower bound of gauss_d's standard deviation
pad_gauss_window: true  # pad gauss_d's window with zeros if the training errors do not fill it
lone_error_as_is: true  # with one scored channel, scoring=error is that channel's error itself
top_k_drops_kth: true  # top_k does not flag the k-th highest score
friedman_blocks: dataset_model_pairs  # rank within datasets or within dataset_model_pairs
correct_for_selection: false  # correct p-values for choosing the best method as the reference
evaluate_whole_file: false  # evaluate the training prefix of a tsb_ad_m file too
published_scoring: false  # the TSB-AD baselines give their published score, which may look ahead
