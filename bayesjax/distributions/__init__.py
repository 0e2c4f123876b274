"""NumPyro distributions. This package is imported on first use, because NumPyro is slow to load."""

from bayesjax.distributions.beliefs import to_numpyro
from bayesjax.distributions.empirical import Empirical
from bayesjax.distributions.marginals import Marginals
from bayesjax.distributions.predictive import Predictive
from bayesjax.distributions.quantiles import Quantiles

__all__ = ["Empirical", "Marginals", "Predictive", "Quantiles", "to_numpyro"]
