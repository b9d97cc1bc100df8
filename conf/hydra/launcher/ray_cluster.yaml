# Needs the `ray` extra and a running cluster. For GPUs, add hydra.launcher.ray.remote.num_gpus=1.
defaults:
  - ray

ray:
  init:
    address: auto
  remote:
    num_cpus: 1
    num_gpus: 0
    max_retries: 10  # the jobs of a node that dies go to another
