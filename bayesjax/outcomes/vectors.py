"""A new vector, normal or Student t."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from bayesjax._core.arrays import Shape
from bayesjax._core.checks import POSITIVE, REAL, pad_axes
from bayesjax._core.kernels import jit
from bayesjax._core.pytree import field
from bayesjax.families import Normal
from bayesjax.laws import Law, StudentT
from bayesjax.special import LOG_TWO_PI, log_growth, log_rising, matrices, over_positive
from bayesjax.special.definite import DEFINITE


class Elliptical(Law):
    """A multivariate t with this scale matrix, or without `df` a normal with this covariance."""

    df: Array | None = field(POSITIVE)
    loc: Array = field(REAL, event_ndim=1)
    scale: Array = field(DEFINITE, event_ndim=2)

    @property
    def event_shape(self) -> Shape:
        return self.loc.shape[-1:]

    @property
    @jit
    def mean(self) -> Array:
        return self._marginals().mean

    @property
    @jit
    def variance(self) -> Array:
        return self._marginals().variance

    @property
    @jit
    def covariance(self) -> Array:
        if self.df is None:
            return self.scale
        df = pad_axes(self.df, self.scale.ndim)
        return self.scale * jnp.where(df > 1, over_positive(df, df - 2), jnp.nan)

    def _marginals(self) -> Any:
        scale = jnp.sqrt(matrices.diagonal(self.scale))
        if self.df is None:
            return Normal.unchecked(loc=self.loc, scale=scale)
        df = jnp.broadcast_to(self.df[..., None], scale.shape)
        return StudentT.unchecked(df=df, loc=self.loc, scale=scale)

    def _log_prob_in(self, shape: Shape, value: Array) -> Array:
        root, half = matrices.root_of(self.scale), self.event_shape[0] / 2
        gap = value - jnp.broadcast_to(self.loc, value.shape)
        square = jnp.square(matrices.solved(root, gap, transposed=True)).sum(-1)
        peak = -half * LOG_TWO_PI - matrices.log_determinant_of_root(root)
        if self.df is None:
            return jnp.broadcast_to(peak, shape) - square / 2
        df = jnp.broadcast_to(self.df, shape)
        peak = jnp.broadcast_to(peak + log_rising(self.df / 2, half, self.df / 2), shape)
        return peak - (df / 2 + half) * log_growth(df, square)
