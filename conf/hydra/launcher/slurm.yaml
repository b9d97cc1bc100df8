# Needs the `slurm` extra. Add hydra.launcher.partition=... and whatever else your cluster asks for.
defaults:
  - submitit_slurm

gres: gpu:1
cpus_per_task: 4
mem_gb: 16
timeout_min: 240
max_num_timeout: 20  # a job that runs out of time is requeued, and goes on from its checkpoint
