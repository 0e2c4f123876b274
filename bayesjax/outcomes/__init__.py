"""The distributions of a new row with the parameter integrated out, and one belief made of them."""

from bayesjax.outcomes.amounts import Burr, Exponentiated, ParetoUniform, ZeroOrAmount
from bayesjax.outcomes.angles import VonMisesSum
from bayesjax.outcomes.beta_binomial import BetaBinomial, DirichletMultinomial
from bayesjax.outcomes.beta_negative_binomial import BetaGeometric, BetaNegativeBinomial
from bayesjax.outcomes.finite_population import FinitePopulation
from bayesjax.outcomes.labels import Bernoulli, Categorical
from bayesjax.outcomes.negative_binomial import NegativeBinomial
from bayesjax.outcomes.vectors import Elliptical

__all__ = [
    "Bernoulli",
    "BetaBinomial",
    "BetaGeometric",
    "BetaNegativeBinomial",
    "Burr",
    "Categorical",
    "DirichletMultinomial",
    "Elliptical",
    "Exponentiated",
    "FinitePopulation",
    "NegativeBinomial",
    "ParetoUniform",
    "VonMisesSum",
    "ZeroOrAmount",
]
