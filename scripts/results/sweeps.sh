#!/usr/bin/env bash
# The sweeps behind results/cells. They take about five hours on two cores.
set -euo pipefail
out=results/runs
run() { benchmark -m "$@" results_dir=$out report=false; }

run experiment=garg2021 dataset=skab,msl,smap model=raw_signal,pca,uae,ocan,ocsvm
run experiment=garg2021 dataset=skab model=fc_ae,lstm_ae,tcn_ae,lstm_vae,beatgan,nasa_lstm,dagmm
run experiment=garg2021 dataset=smd model=raw_signal,pca
run experiment=garg2021 dataset=skab model=mscred,omnianomaly seed=0
run experiment=garg2021 dataset=msl model=lstm_ae
run experiment=garg2021 dataset=msl,smap model=tcn_ae,lstm_vae,beatgan,nasa_lstm seed=0
run experiment=garg2021 dataset=smap model=lstm_ae seed=0

grid=(scoring=adaptive_z,gauss_c,gauss_s,gauss_d,gauss_d_k,gauss_d_k_causal,own threshold=top_k,tail_p_best,auto)
controls=raw_signal,pca,linear_forecaster,nearest_neighbour,kmeans,mahalanobis,range_check
run "${grid[@]}" dataset=skab,msl,smap,smd model=ensemble,$controls seed=0,1,2
run "${grid[@]}" dataset=skab,msl,smap model=uae seed=0,1,2

run experiment=path_like
run dataset=path_sim model=ensemble,pca,mahalanobis,range_check threshold=val_max,auto,best_f

python scripts/results --add $out
