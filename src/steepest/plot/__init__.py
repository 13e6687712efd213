"""Pictures. Each function draws on the Matplotlib axes `ax`, or on new ones, and returns them."""

from steepest.plot.acting import reward_by_episode, values_on_grid
from steepest.plot.boundary import decision_boundary
from steepest.plot.landscape import cost_contours, cost_surface
from steepest.plot.states import decoded_states
from steepest.plot.steps import cost_by_step
from steepest.plot.trajectories import trajectory

__all__ = [
    "cost_by_step",
    "cost_contours",
    "cost_surface",
    "decision_boundary",
    "decoded_states",
    "reward_by_episode",
    "trajectory",
    "values_on_grid",
]
