"""Likelihoods, each holding a conjugate belief about its parameter."""

from bayesjax.models.base import Model
from bayesjax.models.bernoulli import BernoulliModel
from bayesjax.models.binomial import BinomialModel
from bayesjax.models.categorical import CategoricalModel
from bayesjax.models.exponential import ExponentialModel
from bayesjax.models.multinomial import MultinomialModel
from bayesjax.models.normal import NormalModel
from bayesjax.models.normal_mean import NormalMeanModel
from bayesjax.models.normal_precision import NormalPrecisionModel
from bayesjax.models.poisson import PoissonModel

__all__ = [
    "BernoulliModel",
    "BinomialModel",
    "CategoricalModel",
    "ExponentialModel",
    "Model",
    "MultinomialModel",
    "NormalMeanModel",
    "NormalModel",
    "NormalPrecisionModel",
    "PoissonModel",
]
