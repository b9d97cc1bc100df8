"""The names that the report and its exports show for config options and metrics."""

from benchmark.metrics.registry import METRICS

DISPLAY_NAMES = {
    "dataset": {
        "asd": "ASD",
        "batadal": "BATADAL",
        "damadics": "DAMADICS",
        "jumpstarter_2": "JumpStarter-2",
        "jumpstarter_3": "JumpStarter-3",
        "msl": "MSL",
        "path": "PATH",
        "path_sim": "PATH-like",
        "path_sim_full": "PATH-like full",
        "path_sim_small": "PATH-like small",
        "psm": "PSM",
        "skab": "SKAB",
        "skab_2022": "SKAB 2022",
        "smap": "SMAP",
        "smd": "SMD",
        "swat": "SWaT",
        "synthetic": "Synthetic",
        "tsb_ad_m": "TSB-AD-M",
        "wadi": "WADI",
        "files": "Files",
    },
    "model": {
        "anomaly_transformer": "Anomaly Transformer",
        "beatgan": "BeatGAN",
        "cnn": "CNN",
        "dagmm": "DAGMM",
        "dual_ref_knn": "DualRefKNN",
        "ensemble": "Ensemble",
        "ensemble_offline": "Offline ensemble",
        "fc_ae": "FC-AE",
        "gdn": "GDN",
        "iforest": "Isolation forest",
        "kmeans": "k-means",
        "linear_forecaster": "Linear forecaster",
        "lof": "LOF",
        "lstm_ae": "LSTM-AE",
        "lstm_vae": "LSTM-VAE",
        "lw_vae": "LW-VAE",
        "mahalanobis": "Mahalanobis",
        "mscred": "MSCRED",
        "nasa_lstm": "NASA LSTM",
        "nearest_neighbour": "Nearest neighbour",
        "ocan": "OCAN",
        "ocsvm": "OC-SVM",
        "omnianomaly": "OmniAnomaly",
        "paano": "PaAno",
        "pca": "PCA",
        "random": "Random",
        "range_check": "Range check",
        "raw_signal": "Raw Signal",
        "sisvae": "SISVAE",
        "stream_vae": "StreamVAE",
        "tcn_ae": "TCN-AE",
        "tcn_ae_thill": "TCN-AE (Thill)",
        "tevae": "TeVAE",
        "timesnet": "TimesNet",
        "tranad": "TranAD",
        "tsadis": "TSADIS",
        "uae": "UAE",
        "usad": "USAD",
    },
    "scoring": {
        "adaptive_z": "Adaptive-Z",
        "error": "Error",
        "gauss_c": "Gauss-C",
        "gauss_d": "Gauss-D",
        "gauss_d_k": "Gauss-D-K",
        "gauss_d_k_causal": "causal Gauss-D-K",
        "gauss_s": "Gauss-S",
        "own": "own score",
    },
    "threshold": {
        "best_f": "best-F",
        "npt": "NPT",
        "own": "own decision",
        "pot": "POT",
        "spot": "SPOT",
        "tail_p": "tail-p",
        "tail_p_best": "best tail-p",
        "top_k": "top-k",
        "val_max": "validation maximum",
        "val_quantile": "validation quantile",
    },
    "protocol": {"tsb_ad": "TSB-AD"},
    "metric": {name: info.label for name, info in METRICS.items()} | {"validation_loss": "Validation loss"},
}


def get_display_name(group: str, name: str) -> str:
    """Return the display name of an option of `group`, or of a metric. A user's option keeps its name."""
    return DISPLAY_NAMES[group].get(name, name)


def get_identifier(group: str, name: str) -> str:
    """Return `name` as it is typed on the command line."""
    return name
