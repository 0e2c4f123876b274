"""NumPyro distributions. This package is imported on first use, because NumPyro is slow to load."""

from bayesjax.distributions.beliefs import to_numpyro
from bayesjax.distributions.predictive import Predictive

__all__ = ["Predictive", "to_numpyro"]
