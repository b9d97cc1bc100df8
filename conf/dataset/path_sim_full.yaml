# As many sequences as PATH has.
defaults:
  - path_sim
  - _self_

cycles: 33
longest_s: 1800
nominal: 100
anomalous: 10
