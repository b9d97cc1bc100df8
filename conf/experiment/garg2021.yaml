# @package _global_
# The grid of Garg et al. 2021, and its rows for the models with their own score or decision.
defaults:
  - override /protocol: paper

skip_missing: true
only:
  npt: [nasa_lstm]
hydra:
  sweeper:
    params:
      dataset: skab,msl,smap,smd,damadics,swat,wadi
      model: raw_signal,pca,uae,fc_ae,lstm_ae,tcn_ae,lstm_vae,beatgan,mscred,nasa_lstm,dagmm,omnianomaly,ocan,ocsvm
      scoring: error,gauss_s,gauss_d,gauss_d_k,own
      threshold: top_k,best_f,tail_p_best,npt,own
      seed: range(5)
