"""`cluster`: a table's rows in segments."""

from steepest.jobs.unsupervised.cluster.job import RESULTS, cluster
from steepest.jobs.unsupervised.cluster.model import Segments

__all__ = ["RESULTS", "Segments", "cluster"]
