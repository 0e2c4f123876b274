"""The questions that a distribution answers, and the distributions that are not conjugate."""

from bayesjax.laws.base import Law
from bayesjax.laws.circular import Circular, on_turn_of
from bayesjax.laws.comparison import probability_beyond
from bayesjax.laws.continuous import Continuous, shortest_interval
from bayesjax.laws.density import Density
from bayesjax.laws.discrete import Discrete
from bayesjax.laws.inverted import Inverted, keeping_rank
from bayesjax.laws.located import Located, StudentT
from bayesjax.laws.mixed import Mixed
from bayesjax.laws.positive import BetaPrime, Positive

__all__ = [
    "BetaPrime",
    "Circular",
    "Continuous",
    "Density",
    "Discrete",
    "Inverted",
    "Law",
    "Located",
    "Mixed",
    "Positive",
    "StudentT",
    "keeping_rank",
    "on_turn_of",
    "probability_beyond",
    "shortest_interval",
]
