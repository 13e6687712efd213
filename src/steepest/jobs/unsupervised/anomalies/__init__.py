"""`anomalies`: the odd rows of a table."""

from steepest.jobs.unsupervised.anomalies.job import RESULTS, anomalies
from steepest.jobs.unsupervised.anomalies.model import AnomalyModel

__all__ = ["RESULTS", "AnomalyModel", "anomalies"]
