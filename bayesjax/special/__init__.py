"""Special functions, written for the differences that Bayesian formulas take."""

from bayesjax.special.arithmetic import (
    fenced,
    hyperbolic,
    inverse_sqrt,
    over_positive,
    share,
    side_by_side,
    softmax,
)
from bayesjax.special.bessel import circular_variance, log_scaled_i0
from bayesjax.special.blocks import map_batch, map_blocks, map_each, map_elements, map_evenly
from bayesjax.special.elementwise import forward_differentiated, never_differentiated
from bayesjax.special.gamma import (
    LOG_TWO_PI,
    digamma_minus_log,
    gamma_log_density,
    log_binomial,
    log_factorial,
    log_gamma_remainder,
    log_rising,
)
from bayesjax.special.logarithm import (
    deviance,
    log_cross_ratio,
    log_factor,
    log_growth,
    log_ratio,
    times_exp,
    within_exp_range,
)
from bayesjax.special.quadrature import NODES, integrate, lobatto_rule
from bayesjax.special.roots import find_root, first_true
from bayesjax.special.standard import AsinhT, Gaussian, LogF, LogGamma, LogInverseGamma, Standard

__all__ = [
    "LOG_TWO_PI",
    "NODES",
    "AsinhT",
    "Gaussian",
    "LogF",
    "LogGamma",
    "LogInverseGamma",
    "Standard",
    "circular_variance",
    "deviance",
    "digamma_minus_log",
    "fenced",
    "find_root",
    "first_true",
    "forward_differentiated",
    "gamma_log_density",
    "hyperbolic",
    "integrate",
    "inverse_sqrt",
    "lobatto_rule",
    "log_binomial",
    "log_cross_ratio",
    "log_factor",
    "log_factorial",
    "log_gamma_remainder",
    "log_growth",
    "log_ratio",
    "log_rising",
    "log_scaled_i0",
    "map_batch",
    "map_blocks",
    "map_each",
    "map_elements",
    "map_evenly",
    "never_differentiated",
    "over_positive",
    "share",
    "side_by_side",
    "softmax",
    "times_exp",
    "within_exp_range",
]
