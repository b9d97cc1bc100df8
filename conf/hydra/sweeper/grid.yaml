_target_: hydra_plugins.benchmark_sweeper.GridSweeper
params: {}
