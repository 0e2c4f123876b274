"""Priors tuned by maximum marginal likelihood, and scores for choosing between models."""

from bayesjax.fitting.comparison import Comparison, compare_models, held_out_evidence
from bayesjax.fitting.fit import fit
from bayesjax.fitting.forgetting import fit_forgetting, one_step_ahead
from bayesjax.fitting.minibatches import fit_minibatches
from bayesjax.fitting.regression import PriorRegression
from bayesjax.fitting.result import BoundaryWarning, FitResult

__all__ = [
    "BoundaryWarning",
    "Comparison",
    "FitResult",
    "PriorRegression",
    "compare_models",
    "fit",
    "fit_forgetting",
    "fit_minibatches",
    "held_out_evidence",
    "one_step_ahead",
]
