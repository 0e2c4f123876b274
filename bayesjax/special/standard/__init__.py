"""Distributions on the whole real line, centred near 0, of which every scalar belief is a map.

Their variable is called an *offset*. It keeps its digits where the belief's own values do not:
within 1e-10 of the mean, or below the smallest float.
"""

from bayesjax.special.standard.base import Standard, Tails
from bayesjax.special.standard.log_f import LogF, LogGamma, LogInverseGamma
from bayesjax.special.standard.symmetric import AsinhT, Gaussian

__all__ = ["AsinhT", "Gaussian", "LogF", "LogGamma", "LogInverseGamma", "Standard", "Tails"]
