# @package _global_
# The ten grid models on all eight datasets, under the default protocol.
skip_missing: true
hydra:
  sweeper:
    params:
      dataset: skab,msl,smap,smd,damadics,swat,wadi,path
      model: raw_signal,pca,uae,fc_ae,lstm_ae,tcn_ae,lstm_vae,beatgan,mscred,nasa_lstm
      scoring: error,gauss_s,gauss_d,gauss_d_k
      threshold: top_k,best_f,auto
      seed: range(5)
