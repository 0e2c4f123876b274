"""The conjugate prior of any exponential family, and four that have no closed form."""

from bayesjax.general.conjugates import (
    BetaConjugate,
    GammaConjugate,
    GammaShapeConjugate,
    VonMisesConjugate,
)
from bayesjax.general.predictive import averaged_likelihood
from bayesjax.general.prior import ConjugatePrior

__all__ = [
    "BetaConjugate",
    "ConjugatePrior",
    "GammaConjugate",
    "GammaShapeConjugate",
    "VonMisesConjugate",
    "averaged_likelihood",
]
