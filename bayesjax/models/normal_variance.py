"""Normal data whose mean is known, described by their variance."""

from jax import Array

from bayesjax.families import InverseGamma
from bayesjax.laws import StudentT
from bayesjax.models.normal_precision import NormalPrecisionModel


class NormalVarianceModel(NormalPrecisionModel):
    """x ~ Normal(loc, variance θ), with an inverse gamma belief about θ.

    Examples:
        >>> NormalVarianceModel(InverseGamma(1.0, 1.0), loc=1.0).condition([2, 4], axis=0).belief
        InverseGamma(concentration=2, scale=6)
    """

    family = InverseGamma

    def draw(self, key: Array, parameter: Array) -> Array:
        return super().draw(key, 1 / parameter)

    def forecast(self) -> StudentT:
        return NormalPrecisionModel.forecast(self._replace(belief=self.belief._reciprocal))
