"""Pictures of beliefs, tables and fits. They need matplotlib, which the `plots` extra installs.

Each function draws on `ax`, or on a new figure, and returns the Axes. Where one takes a belief, a
model will do. For a joint belief, pass one of its marginals.
"""

from bayesjax.plots.densities import prior_and_posterior, sequence, simplex
from bayesjax.plots.groups import evidence_surface, ranked_intervals, shrinkage
from bayesjax.plots.predictive import predictive_check

__all__ = [
    "evidence_surface",
    "predictive_check",
    "prior_and_posterior",
    "ranked_intervals",
    "sequence",
    "shrinkage",
    "simplex",
]
