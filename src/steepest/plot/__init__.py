"""Pictures. Each function draws on the Matplotlib axes `ax`, or on new ones, and returns them."""

from steepest.plot.boundary import decision_boundary
from steepest.plot.landscape import cost_contours, cost_surface
from steepest.plot.steps import cost_by_step

__all__ = ["cost_by_step", "cost_contours", "cost_surface", "decision_boundary"]
