_target_: benchmark.scoring.functions.StaticGaussian
floor: ${protocol.gauss_s_floor}
