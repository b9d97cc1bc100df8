_target_: benchmark.thresholds.labelled.BestTailP
levels: [1, 2, 3, 4, 5]
