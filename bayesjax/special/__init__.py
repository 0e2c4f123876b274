"""Special functions, written for the differences that Bayesian formulas take."""

from bayesjax.special.arithmetic import fenced
from bayesjax.special.gamma import (
    LOG_TWO_PI,
    digamma_minus_log,
    gamma_log_density,
    log_factorial,
    log_gamma_remainder,
    log_rising,
)
from bayesjax.special.logarithm import deviance, log_growth, log_ratio

__all__ = [
    "LOG_TWO_PI",
    "deviance",
    "digamma_minus_log",
    "fenced",
    "gamma_log_density",
    "log_factorial",
    "log_gamma_remainder",
    "log_growth",
    "log_ratio",
    "log_rising",
]
