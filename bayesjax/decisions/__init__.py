"""Comparisons between the arms of an experiment."""

from bayesjax.decisions.bayes_factor import log_bayes_factor
from bayesjax.decisions.best import expected_loss, probability_best
from bayesjax.decisions.lifts import Lift, lift
from bayesjax.decisions.thompson import thompson_sample

__all__ = [
    "Lift",
    "expected_loss",
    "lift",
    "log_bayes_factor",
    "probability_best",
    "thompson_sample",
]
