# For the quickstart.
defaults:
  - path_sim
  - _self_

cycles: 3
longest_s: 240
nominal: 12
anomalous: 4
fold: 0
version: semi_supervised
window: 32
stride: 8
