"""Beta and Gamma priors whose mean follows each group's covariates."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Data
from bayesjax._core.checks import REAL, checked
from bayesjax._core.precision import full_products
from bayesjax.families import Beta, Gamma
from bayesjax.special import within_exp_range


class PriorRegression(NamedTuple):
    """The logit or log of a prior's mean is intercept + covariates · coefficients.

    Attributes:
        strength: alpha + beta, or the Gamma's concentration, which all groups share.
    """

    intercept: Array
    coefficients: Array
    strength: Array

    def beta(self, covariates: Data) -> Beta:
        """The Beta prior of groups with these covariates, on the last axis."""
        return self._belief(Beta, checked("covariates", covariates, REAL))

    def gamma(self, covariates: Data) -> Gamma:
        """Likewise the Gamma prior."""
        return self._belief(Gamma, checked("covariates", covariates, REAL))

    @full_products()
    def _belief(self, family: Any, covariates: Array) -> Any:
        if covariates.shape[-1:] != self.coefficients.shape:
            raise ValueError(
                f"covariates must end in shape {self.coefficients.shape}, not {covariates.shape}."
            )
        level = within_exp_range(self.intercept + covariates @ self.coefficients)
        if family is Beta:
            return Beta.unchecked(
                alpha=self.strength * jax.nn.sigmoid(level),
                beta=self.strength * jax.nn.sigmoid(-level),
            )
        return Gamma.unchecked(
            concentration=jnp.broadcast_to(self.strength, level.shape),
            rate=self.strength * jnp.exp(-level),
        )


class Regression(NamedTuple):
    """The space of a `PriorRegression`, searched on covariates of median 0 and spread 1."""

    model: Any
    centre: Array
    spread: Array

    def free_of(self, model: Any) -> tuple[Array, Array]:
        belief = model.belief
        level = jnp.log(belief.alpha / belief.beta if isinstance(belief, Beta) else belief.mean)
        free = jnp.append(jnp.array([level, jnp.log(belief.strength)]), jnp.zeros_like(self.centre))
        return free, jnp.ones(len(free), bool)

    def params_at(self, x: Array, data: Any = None) -> PriorRegression:
        coefficients = x[2:] / self.spread
        return PriorRegression(x[0] - self.centre @ coefficients, coefficients, jnp.exp(x[1]))

    def model_for(self, params: PriorRegression, covariates: Array) -> Any:
        belief = params._belief(type(self.model.belief), covariates)
        return self.model.expand(belief.batch_shape)._replace(belief=belief)
