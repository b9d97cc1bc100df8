_target_: benchmark.thresholds.labelled.TopK
drop_kth: ${protocol.top_k_drops_kth}
