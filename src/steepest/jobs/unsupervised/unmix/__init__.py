"""`unmix`: the sources that several microphones heard."""

from steepest.jobs.unsupervised.unmix.job import unmix
from steepest.jobs.unsupervised.unmix.model import Unmixing

__all__ = ["Unmixing", "unmix"]
