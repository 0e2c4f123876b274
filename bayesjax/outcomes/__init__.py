"""The distributions of a new count or label, with the parameter integrated out."""

from bayesjax.outcomes.beta_binomial import BetaBinomial, DirichletMultinomial
from bayesjax.outcomes.discrete import Discrete
from bayesjax.outcomes.labels import Bernoulli, Categorical
from bayesjax.outcomes.negative_binomial import NegativeBinomial

__all__ = [
    "Bernoulli",
    "BetaBinomial",
    "Categorical",
    "DirichletMultinomial",
    "Discrete",
    "NegativeBinomial",
]
