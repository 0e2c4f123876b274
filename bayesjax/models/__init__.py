"""Likelihoods, each holding a conjugate belief about its parameter."""

from bayesjax.models.base import Model
from bayesjax.models.bernoulli import BernoulliModel
from bayesjax.models.binomial import BinomialModel
from bayesjax.models.categorical import CategoricalModel
from bayesjax.models.exponential import ExponentialModel
from bayesjax.models.exponential_family import (
    BetaModel,
    ExponentialFamilyModel,
    GammaModel,
    GammaShapeModel,
    VonMisesConcentrationModel,
)
from bayesjax.models.gamma_rate import GammaRateModel, InverseGammaModel
from bayesjax.models.geometric import GeometricModel
from bayesjax.models.hurdle import HurdleModel
from bayesjax.models.hypergeometric import HypergeometricModel
from bayesjax.models.log_normal import LogNormalModel
from bayesjax.models.multinomial import MultinomialModel
from bayesjax.models.multivariate_mean import MultivariateNormalMeanModel
from bayesjax.models.multivariate_normal import MultivariateNormalModel
from bayesjax.models.multivariate_spread import (
    MultivariateNormalCovarianceModel,
    MultivariateNormalPrecisionModel,
)
from bayesjax.models.negative_binomial import NegativeBinomialModel
from bayesjax.models.normal import NormalModel
from bayesjax.models.normal_mean import NormalMeanModel
from bayesjax.models.normal_precision import NormalPrecisionModel
from bayesjax.models.normal_variance import NormalVarianceModel
from bayesjax.models.pareto import ParetoModel
from bayesjax.models.poisson import PoissonModel
from bayesjax.models.regression import KnownNoiseRegressionModel, RegressionModel
from bayesjax.models.uniform import UniformModel
from bayesjax.models.von_mises import VonMisesModel
from bayesjax.models.weibull import WeibullModel

__all__ = [
    "BernoulliModel",
    "BetaModel",
    "BinomialModel",
    "CategoricalModel",
    "ExponentialFamilyModel",
    "ExponentialModel",
    "GammaModel",
    "GammaRateModel",
    "GammaShapeModel",
    "GeometricModel",
    "HurdleModel",
    "HypergeometricModel",
    "InverseGammaModel",
    "KnownNoiseRegressionModel",
    "LogNormalModel",
    "Model",
    "MultinomialModel",
    "MultivariateNormalCovarianceModel",
    "MultivariateNormalMeanModel",
    "MultivariateNormalModel",
    "MultivariateNormalPrecisionModel",
    "NegativeBinomialModel",
    "NormalMeanModel",
    "NormalModel",
    "NormalPrecisionModel",
    "NormalVarianceModel",
    "ParetoModel",
    "PoissonModel",
    "RegressionModel",
    "UniformModel",
    "VonMisesConcentrationModel",
    "VonMisesModel",
    "WeibullModel",
]
