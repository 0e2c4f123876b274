"""Millions of conjugate Bayesian posteriors at once, on JAX.

Importing this package turns on JAX's 64-bit types, unless `JAX_ENABLE_X64` is set.
"""

import importlib
from typing import TYPE_CHECKING, Any

from bayesjax.decisions import (
    Lift,
    expected_loss,
    lift,
    log_bayes_factor,
    probability_best,
    thompson_sample,
)
from bayesjax.families import (
    Beta,
    Dirichlet,
    Family,
    Gamma,
    HurdleBelief,
    HurdleParameters,
    InverseGamma,
    InverseWishart,
    Mixture,
    MultivariateNormal,
    MultivariateNormalInverseGamma,
    MultivariateParameters,
    Normal,
    NormalInverseGamma,
    NormalInverseWishart,
    NormalParameters,
    Pareto,
    RegressionParameters,
    VonMises,
    Wishart,
)
from bayesjax.fitting import (
    BoundaryWarning,
    Comparison,
    FitResult,
    PriorRegression,
    compare_models,
    fit,
    fit_forgetting,
    fit_minibatches,
    held_out_evidence,
    one_step_ahead,
)
from bayesjax.general import (
    BetaConjugate,
    ConjugatePrior,
    GammaConjugate,
    GammaShapeConjugate,
    VonMisesConjugate,
)
from bayesjax.laws import StudentT
from bayesjax.models import (
    BernoulliModel,
    BetaModel,
    BinomialModel,
    CategoricalModel,
    ExponentialFamilyModel,
    ExponentialModel,
    GammaModel,
    GammaRateModel,
    GammaShapeModel,
    GeometricModel,
    HurdleModel,
    HypergeometricModel,
    InverseGammaModel,
    KnownNoiseRegressionModel,
    LogNormalModel,
    Model,
    MultinomialModel,
    MultivariateNormalCovarianceModel,
    MultivariateNormalMeanModel,
    MultivariateNormalModel,
    MultivariateNormalPrecisionModel,
    NegativeBinomialModel,
    NormalMeanModel,
    NormalModel,
    NormalPrecisionModel,
    NormalVarianceModel,
    ParetoModel,
    PoissonModel,
    RegressionModel,
    UniformModel,
    VonMisesConcentrationModel,
    VonMisesModel,
    WeibullModel,
)
from bayesjax.outcomes import FinitePopulation
from bayesjax.statistics import Statistics, sum_over_processes

if TYPE_CHECKING:
    from bayesjax import plots as plots
    from bayesjax import sites
    from bayesjax.conditioning import Summary, expectation, expectation_method
    from bayesjax.distributions import Empirical, Marginals, Quantiles
    from bayesjax.networks import (
        BayesianNetwork,
        NetworkStatistics,
        Query,
        learn_structure,
        read_bif,
        read_states,
    )
    from bayesjax.storage import load, save
    from bayesjax.tables import PosteriorTable

_LOADED_ON_USE = {
    "conditioning": ("Summary", "expectation", "expectation_method"),
    "distributions": ("Empirical", "Marginals", "Quantiles"),
    "networks": (
        "BayesianNetwork",
        "NetworkStatistics",
        "Query",
        "learn_structure",
        "read_bif",
        "read_states",
    ),
    "plots": ("plots",),
    "sites": ("sites",),
    "storage": ("load", "save"),
    "tables": ("PosteriorTable",),
}


def __getattr__(name: str) -> Any:
    """Loads the names that need NumPyro, narwhals or matplotlib when they are first used."""
    for package, names in _LOADED_ON_USE.items():
        if name in names:
            module = importlib.import_module(f"bayesjax.{package}")
            return module if name == package else getattr(module, name)
    raise AttributeError(f"module 'bayesjax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


__all__ = [
    "BayesianNetwork",
    "BernoulliModel",
    "Beta",
    "BetaConjugate",
    "BetaModel",
    "BinomialModel",
    "BoundaryWarning",
    "CategoricalModel",
    "Comparison",
    "ConjugatePrior",
    "Dirichlet",
    "Empirical",
    "ExponentialFamilyModel",
    "ExponentialModel",
    "Family",
    "FinitePopulation",
    "FitResult",
    "Gamma",
    "GammaConjugate",
    "GammaModel",
    "GammaRateModel",
    "GammaShapeConjugate",
    "GammaShapeModel",
    "GeometricModel",
    "HurdleBelief",
    "HurdleModel",
    "HurdleParameters",
    "HypergeometricModel",
    "InverseGamma",
    "InverseGammaModel",
    "InverseWishart",
    "KnownNoiseRegressionModel",
    "Lift",
    "LogNormalModel",
    "Marginals",
    "Mixture",
    "Model",
    "MultinomialModel",
    "MultivariateNormal",
    "MultivariateNormalCovarianceModel",
    "MultivariateNormalInverseGamma",
    "MultivariateNormalMeanModel",
    "MultivariateNormalModel",
    "MultivariateNormalPrecisionModel",
    "MultivariateParameters",
    "NegativeBinomialModel",
    "NetworkStatistics",
    "Normal",
    "NormalInverseGamma",
    "NormalInverseWishart",
    "NormalMeanModel",
    "NormalModel",
    "NormalParameters",
    "NormalPrecisionModel",
    "NormalVarianceModel",
    "Pareto",
    "ParetoModel",
    "PoissonModel",
    "PosteriorTable",
    "PriorRegression",
    "Quantiles",
    "Query",
    "RegressionModel",
    "RegressionParameters",
    "Statistics",
    "StudentT",
    "Summary",
    "UniformModel",
    "VonMises",
    "VonMisesConcentrationModel",
    "VonMisesConjugate",
    "VonMisesModel",
    "WeibullModel",
    "Wishart",
    "compare_models",
    "expectation",
    "expectation_method",
    "expected_loss",
    "fit",
    "fit_forgetting",
    "fit_minibatches",
    "held_out_evidence",
    "learn_structure",
    "lift",
    "load",
    "log_bayes_factor",
    "one_step_ahead",
    "probability_best",
    "read_bif",
    "read_states",
    "save",
    "sites",
    "sum_over_processes",
    "thompson_sample",
]
