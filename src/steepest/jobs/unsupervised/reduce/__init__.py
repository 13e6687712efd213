"""`reduce`: a table's many columns as a few components or factors."""

from steepest.jobs.unsupervised.reduce.job import LOADINGS, RESULTS, reduce
from steepest.jobs.unsupervised.reduce.model import Reduction

__all__ = ["LOADINGS", "RESULTS", "Reduction", "reduce"]
