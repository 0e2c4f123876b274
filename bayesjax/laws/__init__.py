"""The questions that a distribution answers, and the distributions that are not conjugate."""

from bayesjax.laws.base import Law
from bayesjax.laws.comparison import probability_beyond
from bayesjax.laws.continuous import Continuous
from bayesjax.laws.density import Density
from bayesjax.laws.located import Located, StudentT
from bayesjax.laws.positive import InverseGamma, Lomax, Positive

__all__ = [
    "Continuous",
    "Density",
    "InverseGamma",
    "Law",
    "Located",
    "Lomax",
    "Positive",
    "StudentT",
    "probability_beyond",
]
