"""`recommend`: a list of items for each user."""

from steepest.jobs.unsupervised.recommend.job import RESULTS, recommend
from steepest.jobs.unsupervised.recommend.model import RecommenderModel

__all__ = ["RESULTS", "RecommenderModel", "recommend"]
