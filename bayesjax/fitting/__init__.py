"""Priors tuned by maximum marginal likelihood."""

from bayesjax.fitting.prior import FitResult, fit

__all__ = ["FitResult", "fit"]
