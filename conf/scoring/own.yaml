_target_: benchmark.scoring.functions.Own
