"""The name, display label and definition of every shipped metric."""

from typing import NamedTuple


class MetricInfo(NamedTuple):
    label: str
    definition: str
    is_lower_better: bool = False


DETECTION_METRICS = {
    "fc1": MetricInfo("Fc1", "The harmonic mean of row-wise precision and event recall (Garg et al. 2021)."),
    "precision": MetricInfo("Precision", "The fraction of flagged rows that are anomalous."),
    "event_recall": MetricInfo("Event recall", "The fraction of anomalous events with at least one flagged row."),
    "false_alarm_rate": MetricInfo("False alarm rate", "The fraction of normal rows that are flagged.", True),
    "f1": MetricInfo("F1", "The harmonic mean of row-wise precision and recall."),
    "f1_point_adjusted": MetricInfo(
        "Point-adjusted F1", "F1 when one flagged row counts for its whole event. Random scores do well on it."
    ),
    "auroc": MetricInfo("AUROC", "The area under the row-wise ROC curve. It needs no threshold."),
    "auprc": MetricInfo("AUPRC", "Row-wise average precision. It needs no threshold."),
    "vus_pr": MetricInfo(
        "VUS-PR", "The area under the precision-recall curve, averaged over tolerances around each event."
    ),
    "vus_roc": MetricInfo("VUS-ROC", "The area under the ROC curve, averaged over tolerances around each event."),
    "affiliation_precision": MetricInfo(
        "Affiliation precision", "How close the flagged rows are to an event, relative to random rows."
    ),
    "affiliation_recall": MetricInfo(
        "Affiliation recall", "How close the events are to a flagged row, relative to random rows."
    ),
    "affiliation_f1": MetricInfo("Affiliation F1", "The harmonic mean of affiliation precision and recall."),
    "range_precision": MetricInfo("Range precision", "The mean fraction of each flagged range that is anomalous."),
    "range_recall": MetricInfo("Range recall", "The mean fraction of each event that is flagged."),
    "range_f1": MetricInfo("Range F1", "The harmonic mean of range precision and recall."),
}
DIAGNOSIS_METRICS = {
    "rc_top3": MetricInfo("RC-top-3", "The fraction of events with a true cause among the three highest channels."),
    "hitrate_100": MetricInfo("HitRate@100", "The fraction of an event's k causes among its k highest channels."),
    "hitrate_150": MetricInfo("HitRate@150", "The fraction of an event's k causes among its 1.5 k highest channels."),
}
SEQUENCE_METRICS = {
    "sequence_f1": MetricInfo("Sequence F1", "F1 over whole sequences. An alarm before the anomaly starts is false."),
    "sequence_precision": MetricInfo(
        "Sequence precision", "The fraction of alarmed sequences whose first alarm is in or after an anomaly."
    ),
    "sequence_recall": MetricInfo(
        "Sequence recall", "The fraction of anomalous sequences that are detected, premature alarms left out."
    ),
    "sequence_f1_offline": MetricInfo("Offline sequence F1", "F1 over whole sequences, wherever the alarm is."),
    "delay_s": MetricInfo("Delay (s)", "The mean time between an anomaly's start and the first alarm.", True),
}
METRICS = {
    **DETECTION_METRICS,
    **DIAGNOSIS_METRICS,
    **SEQUENCE_METRICS,
    "root_cause_precision": MetricInfo(
        "Root-cause precision", "The fraction of alarmed sequences whose first alarm is true and names a true cause."
    ),
    "fit_s": MetricInfo("Fit time (s)", "The time to fit the model on all entities.", True),
}
