"""Conjugate families: batches of beliefs about a parameter."""

from bayesjax.families.base import Family
from bayesjax.families.beta import Beta
from bayesjax.families.dirichlet import Dirichlet
from bayesjax.families.equations import Equations
from bayesjax.families.gamma import Gamma
from bayesjax.families.hurdle import HurdleBelief, HurdleParameters
from bayesjax.families.inverse_gamma import InverseGamma
from bayesjax.families.mixture import Mixture
from bayesjax.families.multivariate_normal import MultivariateNormal
from bayesjax.families.normal import Normal
from bayesjax.families.normal_inverse_gamma import NormalInverseGamma, NormalParameters
from bayesjax.families.normal_inverse_wishart import MultivariateParameters, NormalInverseWishart
from bayesjax.families.pareto import Pareto
from bayesjax.families.regression import MultivariateNormalInverseGamma, RegressionParameters
from bayesjax.families.von_mises import VonMises
from bayesjax.families.wishart import InverseWishart, Scatter, Wishart

__all__ = [
    "Beta",
    "Dirichlet",
    "Equations",
    "Family",
    "Gamma",
    "HurdleBelief",
    "HurdleParameters",
    "InverseGamma",
    "InverseWishart",
    "Mixture",
    "MultivariateNormal",
    "MultivariateNormalInverseGamma",
    "MultivariateParameters",
    "Normal",
    "NormalInverseGamma",
    "NormalInverseWishart",
    "NormalParameters",
    "Pareto",
    "RegressionParameters",
    "Scatter",
    "VonMises",
    "Wishart",
]
