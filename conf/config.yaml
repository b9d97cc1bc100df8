defaults:
  - _self_
  - protocol: default
  - dataset: synthetic
  - model: pca
  - scoring: gauss_d
  - threshold: top_k
  - experiment: null
  - override hydra/sweeper: grid
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

seed: 0  # the random seed of a fit; a list or range(5) repeats every cell
entities: null  # the entities to run, as names or globs such as [C-1,M-*]; null selects all
exclude_entities: null  # the entities to leave out, in the same form
data_dir: ${default_data_dir:}  # where datasets are kept: $BENCHMARK_DATA, or else your cache directory
results_dir: results/runs  # where result files, the MLflow store and the report are written
cache_dir: ${results_dir}/cache  # where the errors and weights of fits are cached
cache_gb: 20  # the size limit of that cache; the least recently used fits are deleted first
device: auto  # where networks run: auto, cpu, cuda or cuda:N
num_workers: null  # fits at a time on this machine; null follows its cores, memory and GPUs, and 0 uses this process
fit_timeout_s: null  # the time limit of one fit, in seconds
fit_memory_gb: null  # the memory limit of one fit, in GB
slurm_array_size: 1000  # jobs in one Slurm array; keep it below the cluster's MaxArraySize
train:
  max_epochs: null  # overrides the max_epochs of every model that has one
metric: fc1  # the metric that the tables rank by
best_by_validation: false  # rank only each model's setting with the lowest validation loss
baselines: null  # `published` adds the results that ship with the package to the rankings
recommend: false  # print the best detector that can be saved, and the command that saves it
report: true  # write the HTML report at the end
dry_run: false  # list the cells and their cached fits without running anything
skip_missing: false  # leave out datasets that are neither on disk nor downloadable
only: {}  # limits a threshold to some models, such as {npt: [nasa_lstm]}

hydra:
  mode: MULTIRUN  # one cell is a sweep of one, so -m is optional
  output_subdir: null
  sweep:
    dir: ${results_dir}/hydra
    subdir: .
  help:
    app_name: benchmark
    header: |
      A benchmark for anomaly detection in multivariate time series.

        benchmark -m experiment=quickstart
        benchmark dataset=msl model=uae scoring=gauss_d threshold=top_k seed=0
        benchmark -m dataset=msl,smap model=pca,uae scoring='glob(*)' seed='range(5)'
    footer: |
      Subcommands, each with its own --help:

        benchmark report   rebuild the report from finished results, or draw a timeline
        benchmark tune     search a model's hyperparameters
        benchmark detect   fit, save and run a detector on your own data
        benchmark data     list, download and check datasets, and prune the caches
